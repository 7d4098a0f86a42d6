cimport cython

from twscrape.http.request cimport headers_of, target_of

@cython.locals(head=list)
cpdef bytes request_bytes(request, route)
