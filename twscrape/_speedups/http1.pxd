from twscrape.downloader.client.parser cimport ResponseParser
from twscrape.downloader.client.transfer cimport Transfer

cdef class Http1:
    cdef ResponseParser _parser
    cdef Transfer _transfer
    cdef object _connection, _dialing, _payload
    cdef bint _may_repeat

    cpdef send(self, connection)
