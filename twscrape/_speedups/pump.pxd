from twscrape.base.channel cimport Channel
from twscrape.base.timeslice cimport TimeSlice
from twscrape.engine.request_runner cimport RequestRunner

cdef class Pump:
    cdef object _engine, _scheduler, _spider, _loop, _quiet
    cdef TimeSlice _time
    cdef Channel _empty, _idle
    cdef bint _is_dispatching, _is_about_to_close
    cdef readonly object close_if_idle, kept_open_by, start, heartbeat
    cdef readonly RequestRunner runner
    cdef readonly bint is_awake

    cpdef wake(self)
    cpdef bint _dispatch(self) except -1
    cdef _announce_if_empty(self)
