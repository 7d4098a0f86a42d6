cimport cython

from twscrape.base.channel cimport Channel
from twscrape.base.page cimport Page
from twscrape.scraper.slot cimport Slot
from twscrape.scraper.pipeline_chain cimport PipelineChain

cdef class ItemFlow:
    cdef Slot _slot
    cdef PipelineChain _chain
    cdef object _on_progress, _spider, _ledger, _formatter, _is_logging, _hints, _crawler
    cdef Channel _scraped, _dropped, _errored
    cdef dict _pages
    cdef bint _always_formats

    @cython.locals(page=Page)
    cpdef process(self, item, response)
    cpdef _conclude(self, result, item, response, source)
    cdef _refused(self, refusal, item, response, source)
