cimport cython

cdef object _just_joined

cpdef bint is_ordinary(url) except -1
cpdef safe_url(url, encoding=*)
cpdef canonical_url(url)

cdef class UrlJoiner:
    cdef readonly object base
    cdef object _directory, _document, _page, _root
    cdef dict _pages

    cpdef join(self, reference)
    @cython.locals(fragment=str)
    cdef _join_with_fragment(self, str reference)
    @cython.locals(start=str, rest=str)
    cdef _join_plainly(self, str reference)
    cdef _prefix(self, str start, str rest)
