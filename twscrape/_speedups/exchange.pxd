from twscrape.downloader.client.parser cimport ResponseParser

cdef class Exchange:
    cdef ResponseParser _parser
    cdef object _body, _client, _connection, _dialing, _headers, _maxsize, _payload, _request, _route, _size, _warnsize
    cdef bint _may_repeat
    cdef readonly object outcome, started, timeout

    cdef _kept_connection(self)
    cpdef _send(self, connection)
    cdef bint _accept_head(self, fields) except -1
    cdef bint _accept_piece(self, piece) except -1
    cdef _succeed(self, flags)
    cdef _response(self, flags)
