cimport cython

from twscrape.base.channel cimport Channel
from twscrape.base.page cimport Page
from twscrape.scraper.slot cimport Slot
from twscrape.scraper.pipeline_chain cimport PipelineChain

cdef class ItemFlow:
    cdef Slot _slot
    cdef PipelineChain _chain
    cdef object _on_progress, _spider, _ledger, _formatter, _hints, _crawler, _receive, _count_scraped
    cdef Channel _scraped, _dropped, _errored
    cdef dict _pages
    cdef bint _always_formats, _logs_items

    @cython.locals(page=Page, place=Py_ssize_t)
    cpdef process(self, item, response)
    cpdef _conclude(self, result, item, response, source)
    cdef _refused(self, refusal, item, response, source)
