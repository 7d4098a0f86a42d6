from twscrape.http.request cimport update_meta
