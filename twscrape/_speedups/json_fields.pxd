cdef class FieldEncoder:
    cdef object _chunks, _quote, _encoder, _end
    cdef dict _layouts

    cdef _add_layout(self, names)
