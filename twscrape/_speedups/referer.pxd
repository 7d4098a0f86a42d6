from twscrape.http.request cimport offer_referer, peek_meta, url_of
