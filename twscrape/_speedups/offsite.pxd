from twscrape.http.request cimport origin_of
