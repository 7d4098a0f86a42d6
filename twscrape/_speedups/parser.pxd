cimport cython

cdef int _HEAD, _SIZED_BODY, _BODY_UNTIL_CLOSE, _CHUNK_SIZE, _CHUNK_DATA, _CHUNK_END, _TRAILERS, _OVER
cdef dict _status_lines, _header_lines

cdef class ResponseParser:
    cdef bint _bodiless
    cdef int _state
    cdef long long _budget, _remaining
    cdef bytes _pending
    cdef readonly bint done, reusable
    cdef readonly object error, headers, length, protocol, reason, status

    cpdef bytes feed(self, bytes data)
    cdef _end(self)
    cdef _spend(self, long long size)
    @cython.locals(searched=Py_ssize_t, start=Py_ssize_t, stop=Py_ssize_t, after=Py_ssize_t)
    cdef bytes _read_head(self, bytes data)
    cdef _parse_head(self, bytes head)
    cdef _choose_framing(self, dict headers)
    cdef bytes _read_sized_body(self, bytes data)
    @cython.locals(position=Py_ssize_t)
    cdef bytes _read_chunks(self, bytes data)
    cdef Py_ssize_t _read_chunk_line(self, bytes data, Py_ssize_t start) except -1

cdef dict _parse_fields(bytes fields)
cdef _content_length(list values)
