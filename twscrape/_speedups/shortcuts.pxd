cdef object _just_joined

cpdef bint is_ordinary(url) except -1
cpdef safe_url(url, encoding=*)
cpdef canonical_url(url)

cdef class UrlJoiner:
    cdef readonly object base
    cdef object _directory, _document, _page, _root

    cpdef join(self, reference)
    cdef _prefix(self, str start, str rest)
