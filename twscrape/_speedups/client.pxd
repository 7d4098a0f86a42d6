from twscrape.base.channel cimport Channel
from twscrape.downloader.client.batch cimport Batch
from twscrape.downloader.client.pool cimport Pool

cdef class Client:
    cdef public object crawler, now, timeout, maxsize, warnsize, fail_on_dataloss, bind_address, warned_of_dataloss
    cdef public object dialer, carrier_for
    cdef readonly Channel headers_received, bytes_received
    cdef readonly Pool pool
    cdef readonly Batch batch
    cdef readonly dict deadlines
    cdef object _timer, _timer_due
