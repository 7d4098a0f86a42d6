cdef dict _PENDING_BY_TYPE

cpdef bint is_pending(result) except -1
cpdef as_deferred(result)
cpdef bint has_value(deferred) except -1
