cdef int _VALUE, _DEFERRED, _OTHER_AWAITABLE
cdef dict _KINDS

cdef int _kind(result) except -1
cpdef bint is_pending(result) except -1
cpdef as_deferred(result)
cpdef bint has_value(deferred) except -1
