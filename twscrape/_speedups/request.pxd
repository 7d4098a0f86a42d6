from twscrape.http.shortcuts cimport safe_url
from twscrape.http.urls cimport parse_origin, request_target

cdef object _NO_SEED, _new_dict, _set_entry

cdef class RequestState:
    cdef public object _body, _cb_kwargs, _cookies, _encoding, _fingerprint, _flags, _headers, _meta_seed
    cdef public object _own_meta, _referer, _split_origin, _split_source, _split_target, _url

cpdef _own_meta_of(RequestState request)
cpdef _own_headers_of(RequestState request)
cdef _set_containers(RequestState request, encoding, meta, headers, cookies, flags, cb_kwargs)
cpdef origin_of(RequestState request)
cpdef target_of(RequestState request)
cpdef url_of(RequestState request)
cpdef meta_of(RequestState request)
cpdef headers_of(RequestState request)
cpdef offer_referer(RequestState request, referer)
cpdef peek_meta(RequestState request)
cpdef update_meta(RequestState request, seed)
cpdef bint is_verbatim(RequestState request) except -1
cpdef bint has_cb_kwargs(RequestState request) except -1
