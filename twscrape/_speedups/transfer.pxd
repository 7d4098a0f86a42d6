from twscrape.downloader.client.client cimport Client
from twscrape.http.request cimport meta_of, origin_of, url_of

cdef class Transfer:
    cdef object _body, _connection, _maxsize, _protocol, _status, _warnsize
    cdef public object carrier, route
    cdef readonly Client client
    cdef readonly object headers, outcome, request, size, started, timeout

    cpdef bint head(self, connection, protocol, status, fields, length) except -1
    cpdef bint piece(self, piece) except -1
    cpdef end(self, flags)
    cdef _response(self, flags)
