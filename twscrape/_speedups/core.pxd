from twscrape.base.awaiting cimport as_deferred
from twscrape.http.request cimport origin_of, peek_meta
