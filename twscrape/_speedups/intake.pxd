cimport cython

from twscrape.base.account cimport StoreLedger
from twscrape.feeds.feed cimport Feed

cdef class Intake:
    cdef Feed _feed
    cdef StoreLedger _ledger
    cdef object _temporary_folder, _accepts, _held

    @cython.locals(feed=Feed)
    cpdef offer(self, item, work)
