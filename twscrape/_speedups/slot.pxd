cimport cython

cdef class Slot:
    cdef public long long max_active_size, active_size, itemproc_size
    cdef public object queue, active, closing
    cdef dict _bookings
    cdef dict __dict__
    cdef object __weakref__

    @cython.locals(size=Py_ssize_t)
    cpdef add_response_request(self, result, request)
    cpdef next_response_request_deferred(self)
    @cython.locals(bookings=list, index=Py_ssize_t)
    cpdef finish_response(self, result, request)
    cpdef bint is_idle(self) except -1
    cpdef bint needs_backout(self) except -1
