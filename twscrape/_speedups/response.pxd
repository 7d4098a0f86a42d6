from twscrape.http.request cimport meta_of
