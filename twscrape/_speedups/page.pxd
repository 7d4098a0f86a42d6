cdef class Page:
    cdef public object status, rerun, refusal, is_handled, is_cut_off, is_replaced, spider_error, pipeline_error
    cdef object _key_fields, _given, _met
    cdef list _copies, _digests, _unsent
    cdef Py_ssize_t _next_place
    cdef object __weakref__

    cpdef Py_ssize_t admit(self, output) except -2
