cimport cython

cdef class Figure:
    cdef public long long count
    cdef readonly object key

cdef class Account:
    cdef public object _books, _name
    cdef public dict _figures
    cdef public Figure _whole, _usual_end, _in_hand
    cdef dict __dict__
    cdef object __weakref__

    cdef _add(self, Figure figure, long long count, share)
    cdef _enter(self, long long count, share)

cdef class RequestLedger(Account):
    cpdef schedule(self, share=*)
    cpdef end(self, term, share=*)
    @cython.locals(figure=Figure)
    cpdef count(self, term, share, long long count=*)

cdef class ItemAccount(Account):
    cpdef receive(self)
    cpdef count_scraped(self, share=*)

cdef class StoreLedger(Account):
    cpdef offer(self, long long count=*, share=*)
