cimport cython

from twscrape.base.account cimport RequestLedger
from twscrape.base.page cimport Page
from twscrape.http.request cimport meta_of, origin_of

cdef class Pages:
    cdef object _crawler, _ledger, _path, _key_fields, _file
    cdef RequestLedger _requests
    cdef readonly dict in_hand
    cdef dict _failed_downloads

    @cython.locals(page=Page)
    cpdef Page open(self, request, status)
    cpdef end(self, request, Page page)
    cpdef count(self, request, term)
