from twscrape.base.awaiting cimport as_deferred
from twscrape.http.request cimport meta_of, origin_of, peek_meta

cdef _host_of(request)
