cpdef bint _any_match(patterns, text) except -1
