cdef class TimeSlice:
    cdef object _reactor, _renewal, _waiting
    cdef readonly object now
    cdef double _deadline

    cpdef bint is_spent(self) except -1
    cpdef double deadline_for_task(self) except? -1
    cpdef call_next_turn(self, work)
    cdef _begin(self)
