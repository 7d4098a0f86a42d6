from twscrape.http.request cimport peek_meta

cdef class HostLine:
    cdef readonly dict places
    cdef list _heap
    cdef long long _turn

    cpdef offer(self, key, precedence)
    cpdef take(self, has_room)

cdef class HostQueues:
    cdef object _new_queue, _new_start_queue
    cdef dict _hosts
    cdef HostLine _line
    cdef Py_ssize_t _length
    cdef dict __dict__
