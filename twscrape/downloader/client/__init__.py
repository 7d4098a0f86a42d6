"""A keep-alive HTTP client on a bare Twisted protocol. Private: the HTTP handlers are its public face."""
