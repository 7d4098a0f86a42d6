cimport cython

from twscrape.base.awaiting cimport as_deferred
from twscrape.scraper.chain cimport MutableAsyncChain
from twscrape.scraper.streams cimport FusedFilters

cdef class _Passage:
    cdef list _layers, _ways_out, _offered
    cdef object _response
    cdef MutableAsyncChain _outputs

    @cython.locals(first=FusedFilters, filters=FusedFilters, hooks=list)
    cdef _send_out(self, stream, Py_ssize_t depth)
