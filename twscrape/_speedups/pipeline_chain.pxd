cdef class Refusal:
    cdef readonly object pipeline, error
    cdef object _failure

cdef class PipelineChain:
    cdef readonly object waiting
    cdef list _names, _hooks
    cdef dict _sharers
    cdef object _hints

    cpdef run(self, item, Py_ssize_t index=*)
    cdef _settle(self, result, given, Py_ssize_t index)
    cdef _suspend(self, pending, given, index)
