from twscrape.feeds.feed cimport Feed

cdef class Intake:
    cdef Feed _feed
    cdef object _ledger, _temporary_folder, _accepts, _held
