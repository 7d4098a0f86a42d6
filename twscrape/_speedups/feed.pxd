cdef class Feed:
    cdef public object spec, name, ledger, slot, batch_id, error, on_open, on_end, rejections, capture, recall
    cdef object _crawler, _handover, _flush_size, _emit, _timer, _buffered_bytes
    cdef list _unwritten

    cpdef write(self, record)
