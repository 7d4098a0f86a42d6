"""A keep-alive HTTP/1.1 client on a bare Twisted protocol. Private: the HTTP handler is its public face."""
