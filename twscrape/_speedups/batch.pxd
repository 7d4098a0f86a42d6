cdef class Batch:
    cdef object _reactor, _call
    cdef list _finished, _unsent
    cdef double _send_by

    cdef _send_all(self)
