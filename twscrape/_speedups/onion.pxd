from twscrape.base.awaiting cimport as_deferred
from twscrape.scraper.chain cimport MutableAsyncChain

cdef class _Passage:
    cdef list _layers, _ways_out, _offered
    cdef object _response
    cdef MutableAsyncChain _outputs

    cdef _send_out(self, stream, depth)
