cdef class RequestRunner:
    cdef object _crawler, _spider, _reactor, _scheduler, _downloader, _scraper, _on_progress, _acknowledge
    cdef object _formatter, _scheduled, _dropped, _received, _pauses
    cdef bint _always_formats, _holds_retries
    cdef readonly dict inprogress

    cpdef _announce(self, result, request)
    cpdef _enter(self, request)
    cpdef _leave(self, request)
