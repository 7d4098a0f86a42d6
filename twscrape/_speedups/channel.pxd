from twscrape.base.awaiting cimport is_pending

cdef class Channel:
    cdef public tuple receivers
    cdef object _names, _constants
