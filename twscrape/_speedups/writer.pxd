from twscrape.http.request cimport target_of
