cimport cython

from twscrape.base.page cimport Page
from twscrape.base.timeslice cimport TimeSlice
from twscrape.scraper.chain cimport MutableAsyncChain
from twscrape.scraper.item_flow cimport ItemFlow

cdef object _NOTHING

cdef class OutputReader:
    cdef ItemFlow _items
    cdef Page _page
    cdef TimeSlice _time
    cdef MutableAsyncChain _outputs
    cdef object _scraper, _request, _response, _held, _on_place, _failure, _done
    cdef long long _places, _suspended
    cdef bint _is_read

    cpdef start(self)
    @cython.locals(deadline=double)
    cpdef _read(self)
    cpdef _begin(self)
    cdef _next_ready(self)
    cdef _send(self, output)
    cpdef _end_reading(self, result)
    cdef _remember(self, result)
    cdef _finish_if_done(self)
