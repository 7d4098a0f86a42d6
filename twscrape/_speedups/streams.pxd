cpdef bint is_async(stream) except -1

cdef class FusedFilters:
    cdef object _depth
    cdef bint _drops_none
    cdef tuple _begin, _for_requests, _for_items

    cpdef over(self, stream, response, rescue)
    cpdef start(self, response)
    cpdef apply(self, output, response)
