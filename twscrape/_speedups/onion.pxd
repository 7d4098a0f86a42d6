from twscrape.scraper.chain cimport MutableAsyncChain

cdef class _Passage:
    cdef list _layers, _offered
    cdef object _response, _ways_out
    cdef MutableAsyncChain _outputs

    cdef _send_out(self, stream, depth)
