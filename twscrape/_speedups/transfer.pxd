cdef class Transfer:
    cdef object _body, _connection, _maxsize, _protocol, _status, _warnsize
    cdef public object carrier, route
    cdef readonly object client, headers, outcome, request, size, started, timeout

    cpdef bint head(self, connection, protocol, status, fields, length) except -1
    cpdef bint piece(self, piece) except -1
    cpdef end(self, flags)
    cdef _response(self, flags)
