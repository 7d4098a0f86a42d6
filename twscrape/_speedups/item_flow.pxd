from twscrape.scraper.slot cimport Slot
from twscrape.scraper.pipeline_chain cimport PipelineChain

cdef class ItemFlow:
    cdef Slot _slot
    cdef PipelineChain _chain
    cdef object _on_progress, _spider, _ledger, _formatter, _is_logging, _scraped, _dropped, _errored, _hints
    cdef object _crawler
    cdef dict _pages
    cdef bint _always_formats

    cpdef process(self, item, response)
    cpdef _conclude(self, result, item, response, source)
    cdef _refused(self, refusal, item, response, source)
