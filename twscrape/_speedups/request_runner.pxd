cimport cython

from twscrape.base.account cimport RequestLedger
from twscrape.base.awaiting cimport as_deferred, has_value
from twscrape.base.channel cimport Channel
from twscrape.base.page cimport Page
from twscrape.engine.pages cimport Pages

cdef class RequestRunner:
    cdef object _crawler, _spider, _reactor, _scheduler, _downloader, _scraper, _on_progress, _acknowledge
    cdef object _formatter, _pauses
    cdef Pages _pages
    cdef RequestLedger _requests
    cdef Channel _scheduled, _dropped, _received
    cdef bint _always_formats, _holds_retries, _was_running
    cdef Py_ssize_t _queued
    cdef readonly dict inprogress

    cpdef bint schedule(self, request) except -1
    cpdef start(self, request)
    @cython.locals(page=Page)
    cpdef _handle_download(self, result, request)
    cpdef _finish(self, outcome, request, Page page)
    cpdef announce(self, result, request)
    cpdef bint _enqueue(self, request) except -1
    cpdef enter(self, request)
    cpdef leave(self, request)
