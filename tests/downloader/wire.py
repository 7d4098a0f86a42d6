"""A loopback server, on the test's reactor, that answers with whatever bytes it is told to."""

import re

from twisted.internet import protocol, reactor
from twisted.internet.task import deferLater
from twisted.protocols.tls import TLSMemoryBIOFactory

from tests.downloader.answers import HELLO


class Wire(protocol.Factory):
    """``answer`` is bytes, or a function of the connection and the raw request."""

    noisy = False

    def __init__(self, answer=HELLO, interface="127.0.0.1", tls=None, adopt=None):
        self.answer, self.requests, self.open, self.accepted = answer, [], set(), 0
        factory = TLSMemoryBIOFactory(tls, False, self) if tls else self
        if adopt:
            self.listener = reactor.adoptStreamPort(adopt.fileno(), adopt.family, factory)
        else:
            self.listener = reactor.listenTCP(0, factory, interface=interface)
        self.port, self.scheme = self.listener.getHost().port, "https" if tls else "http"

    def url(self, path="/", host="127.0.0.1"):
        return f"{self.scheme}://{host}:{self.port}{path}"

    def buildProtocol(self, addr):
        return _Connection(self)

    def stop(self):
        for connection in list(self.open):
            connection.reset()
        return self.listener.stopListening()


class _Connection(protocol.Protocol):
    def __init__(self, wire):
        self.wire, self.buffer, self.served = wire, b"", 0

    def connectionMade(self):
        self.transport.setTcpNoDelay(True)
        self.wire.open.add(self)
        self.wire.accepted += 1

    def connectionLost(self, reason):
        self.wire.open.discard(self)

    def dataReceived(self, data):
        self.buffer += data
        head, found, body = self.buffer.partition(b"\r\n\r\n")
        length = re.search(rb"\r\nContent-Length: (\d+)", head)
        if found and len(body) >= int(length[1] if length else 0):
            request, self.buffer = self.buffer, b""
            self.wire.requests.append(request)
            self.served += 1
            answer = self.wire.answer
            answer(self, request) if callable(answer) else self.write(answer)

    def write(self, data):
        self.transport.write(data)

    def close(self):
        self.transport.loseConnection()

    def reset(self):
        """Sends RST, with no FIN and no TLS alert before it."""
        tcp = getattr(self.transport, "transport", self.transport)
        tcp.abortConnection()


def then_close(data):
    def answer(connection, request):
        connection.write(data)
        connection.close()

    return answer


def silence(connection, request):
    """Never answers."""


async def until(condition):
    for _ in range(10_000):
        if condition():
            return
        await deferLater(reactor, 0.002)
    raise AssertionError("the condition never came true")
