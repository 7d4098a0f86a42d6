cdef tuple _latest

cpdef parse_origin(url)
cpdef request_target(url)
