cimport cython

cdef class FieldEncoder:
    cdef object _chunks, _quote, _encoder, _end
    cdef dict _layouts

    @cython.locals(values=list)
    cpdef encode(self, item)
    cdef _add_layout(self, names)
