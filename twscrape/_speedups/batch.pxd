cdef class Batch:
    cdef object _reactor, _call
    cdef list _finished, _unsent
    cdef double _send_by

    cpdef deliver(self, outcome, response, bint alone)
    cpdef send(self, start, double now, bint alone)
    cdef _send_all(self)
