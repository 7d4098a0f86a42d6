from twscrape.base.awaiting cimport as_deferred
from twscrape.base.channel cimport Channel

cdef class RequestRunner:
    cdef object _crawler, _spider, _reactor, _scheduler, _downloader, _scraper, _on_progress, _acknowledge
    cdef object _formatter, _pauses, _pages, _requests
    cdef Channel _scheduled, _dropped, _received
    cdef bint _always_formats, _holds_retries, _was_running
    cdef Py_ssize_t _queued
    cdef readonly dict inprogress

    cpdef announce(self, result, request)
    cpdef _enqueue(self, request)
    cpdef enter(self, request)
    cpdef leave(self, request)
