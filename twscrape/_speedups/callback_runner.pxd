from twscrape.base.awaiting cimport as_deferred, is_pending
from twscrape.http.request cimport has_cb_kwargs
from twscrape.scraper.chain cimport MutableAsyncChain
from twscrape.scraper.output_reader cimport OutputReader
