cdef class RequestRunner:
    cdef object _crawler, _spider, _reactor, _scheduler, _downloader, _scraper, _on_progress, _acknowledge
    cdef object _formatter, _scheduled, _dropped, _received, _pauses
    cdef bint _always_formats, _holds_retries
    cdef readonly dict inprogress

    cpdef announce(self, result, request)
    cpdef enter(self, request)
    cpdef leave(self, request)
