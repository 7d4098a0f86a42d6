from twscrape.http.shortcuts cimport UrlJoiner, is_ordinary

cdef _resolved(value, UrlJoiner joiner, bint strip, process, page_url, encoding)
