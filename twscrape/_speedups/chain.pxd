cdef class MutableAsyncChain:
    cdef list _sources
    cdef object _current
    cdef bint _is_async

    cpdef next_ready(self)
    cdef bint _advance(self) except -1
