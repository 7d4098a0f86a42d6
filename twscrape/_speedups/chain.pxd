cdef class MutableAsyncChain:
    cdef object _sources, _current
    cdef bint _is_async

    cpdef next_ready(self)
    cdef bint _advance(self) except -1
