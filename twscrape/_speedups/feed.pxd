cdef class Feed:
    cdef public object spec, name, ledger, slot, batch_id, job_stem, only_adds, is_closed, error, on_open, on_end
    cdef public object rejections, handover, capture, recall
    cdef object _crawler, _guard, _stored_in_slot, _flush_size, _emit, _timer, _buffered_bytes
    cdef list _unwritten

    cpdef write(self, record)
