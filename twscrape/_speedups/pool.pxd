cimport cython

cdef class Pool:
    cdef object _size
    cdef dict _by_key, _by_age

    @cython.locals(idle=list)
    cpdef take(self, key, double now, bint may_repeat)
    cpdef put(self, connection, now, listener=*)
