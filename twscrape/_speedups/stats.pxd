cimport cython

from twscrape.http.request cimport headers_of, origin_of, target_of

@cython.locals(size=Py_ssize_t)
cpdef get_header_size(headers)
@cython.locals(size=Py_ssize_t)
cdef _request_size(request)
