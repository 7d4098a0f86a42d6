cdef class Channel:
    cdef public tuple receivers
    cdef object _names, _constants
