cimport cython

from twscrape.downloader.client.client cimport Client
from twscrape.downloader.client.parser cimport ResponseParser
from twscrape.downloader.client.transfer cimport Transfer
from twscrape.downloader.client.writer cimport request_bytes

cdef class Http1:
    cdef ResponseParser _parser
    cdef Transfer _transfer
    cdef object _connection, _dialing, _payload
    cdef bint _may_repeat

    cpdef send(self, connection)
    @cython.locals(parser=ResponseParser, transfer=Transfer)
    cpdef received(self, connection, data)
    @cython.locals(client=Client)
    cpdef release(self)
