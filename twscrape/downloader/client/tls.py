"""TLS over any byte stream, so that a tunnel through an HTTPS proxy is just a second layer."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

from OpenSSL import SSL
from twisted.internet.protocol import ClientFactory
from twisted.protocols.policies import WrappingFactory
from twisted.python.failure import Failure

_BLOCK = 65536
_RECORD_HEADER_SIZE = 5


class TlsLayer:
    """``ended`` once the peer has closed the session, or it broke with ``error``."""

    # Twisted's own connection creators look here for the application protocols to offer.
    factory = WrappingFactory(ClientFactory())

    def __init__(self, creator: Any, send_below: Callable[[bytes], None]) -> None:
        self._send_below = send_below
        self.established = False
        self.ended = False
        self.error: BaseException | None = None
        self._partial_header = b""
        self._record_remaining = 0
        self.session: SSL.Connection = creator.clientConnectionForTLS(self)
        self.session.set_app_data(self)
        self.session.set_connect_state()

    def failVerification(self, reason: Failure) -> None:
        """How Twisted's own connection creators refuse a certificate."""
        self.ended = True
        self.error = reason.value

    def send(self, data: bytes) -> None:
        self.session.sendall(data)
        self._flush()

    def decrypt(self, data: bytes) -> bytes:
        """Takes bytes from below, and returns the plain text that they complete."""
        pieces = []
        try:
            if data:
                self._follow_records(data)
                self.session.bio_write(data)
            if not self.established:
                self.session.do_handshake()
                self.established = not self.ended
            while not self.ended:
                pieces.append(self.session.recv(_BLOCK))
        except SSL.WantReadError:
            pass
        except SSL.ZeroReturnError:
            self.ended = True
        except Exception as error:
            self.ended = True
            self.error = self.error or error
        self._flush()
        return b"".join(pieces)

    def is_inside_record(self) -> bool:
        """Many servers close with no alert, but none means to close here. OpenSSL does not tell the two apart."""
        return bool(self._record_remaining or self._partial_header)

    def _follow_records(self, data: bytes) -> None:
        data, end = self._partial_header + data, self._record_remaining
        size = len(data)
        while end + _RECORD_HEADER_SIZE <= size:
            end += _RECORD_HEADER_SIZE + data[end + 3] * 256 + data[end + 4]
        self._partial_header = data[end:]
        self._record_remaining = end - size if end > size else 0

    def say_goodbye(self) -> None:
        with suppress(SSL.Error):
            self.session.shutdown()
        self._flush()

    def _flush(self) -> None:
        with suppress(SSL.WantReadError):
            while True:
                block = self.session.bio_read(_BLOCK)
                self._send_below(block)
                if len(block) < _BLOCK:
                    return
