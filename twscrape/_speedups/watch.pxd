from twscrape.http.request cimport meta_of, origin_of, url_of

cdef class HostWatch:
    cdef object _crawler, _line, _faults, _statuses
    cdef dict _histories, _by_slot
    cdef bint _is_stopped
    cdef readonly bint is_on
    cdef readonly dict pauses
    cdef readonly Py_ssize_t held
    cdef public object on_first_answer
