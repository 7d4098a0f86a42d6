cimport cython

from twscrape.base.account cimport ItemAccount
from twscrape.base.channel cimport Channel
from twscrape.base.page cimport Page
from twscrape.scraper.slot cimport Slot
from twscrape.scraper.pipeline_chain cimport PipelineChain, Refusal

cdef class ItemFlow:
    cdef Slot _slot
    cdef PipelineChain _chain
    cdef object _on_progress, _spider, _formatter, _hints, _crawler
    cdef ItemAccount _ledger
    cdef Channel _scraped, _dropped, _errored
    cdef dict _pages
    cdef bint _always_formats, _logs_items

    cpdef Page current_page(self)
    @cython.locals(place=Py_ssize_t)
    cpdef process(self, item, response, Page page)
    cpdef _conclude(self, result, item, response, tuple source)
    cdef _refused(self, refusal, item, response, source)
