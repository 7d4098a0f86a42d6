from twscrape.http.request cimport RequestState, is_verbatim, url_of
from twscrape.http.shortcuts cimport canonical_url

cdef _usual_fingerprint(RequestState request)
cdef _hash(body, headers, method, url)
