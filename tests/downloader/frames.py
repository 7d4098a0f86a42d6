"""A loopback HTTP/2 server that sends whatever frames it is told to."""

from types import SimpleNamespace

from hpack import Decoder, Encoder
from hyperframe import frame as frames

from tests.downloader.wire import Wire, _Connection

PREFACE_SIZE = 24
CANCEL, REFUSED, INTERNAL_ERROR, HTTP_1_1_REQUIRED = 8, 7, 2, 13


def hello(peer, request):
    peer.head(request, {"content-length": "5"})
    peer.data(request, b"hello")


class FrameWire(Wire):
    """``respond`` gets the connection and a request, once its head is in. Clients without ALPN get ``HELLO``."""

    def __init__(self, identity):
        super().__init__(tls=identity)
        self.respond, self.settings, self.streams, self.resets, self.pings = hello, {}, [], [], []
        identity.context.set_alpn_select_callback(lambda connection, offered: offered[0])

    def buildProtocol(self, addr):
        return _Peer(self)


class _Peer(_Connection):
    def __init__(self, wire):
        super().__init__(wire)
        self.encoder, self.decoder, self.streams, self.has_greeted = Encoder(), Decoder(), {}, False

    def dataReceived(self, data):
        if self.transport.negotiatedProtocol != b"h2":
            super().dataReceived(data)
            return
        self.buffer += data
        if not self.has_greeted:
            self.buffer, self.has_greeted = self.buffer[PREFACE_SIZE:], True
            self.send(frames.SettingsFrame(settings=self.wire.settings))
        while len(self.buffer) >= 9 + int.from_bytes(self.buffer[:3], "big"):
            frame, size = frames.Frame.parse_frame_header(memoryview(self.buffer[:9]))
            frame.parse_body(memoryview(self.buffer[9 : 9 + size]))
            self.buffer = self.buffer[9 + size :]
            self.hear(frame)

    def hear(self, frame):
        if isinstance(frame, frames.HeadersFrame):
            fields = self.decoder.decode(frame.data)
            request = SimpleNamespace(id=frame.stream_id, fields=fields, path=dict(fields)[":path"], body=b"")
            request.peer, self.streams[request.id] = self, request
            self.wire.streams.append(request)
            self.wire.respond(self, request)
        elif isinstance(frame, frames.DataFrame):
            self.streams[frame.stream_id].body += frame.data
        elif isinstance(frame, frames.PingFrame):
            self.wire.pings.append(frame.opaque_data)
        elif isinstance(frame, frames.RstStreamFrame):
            self.wire.resets.append((frame.stream_id, frame.error_code))

    def send(self, frame):
        self.write(frame.serialize())

    def head(self, request, headers=(), status=200, end=False):
        fields = [(":status", str(status))] if status else []
        block = self.encoder.encode([*fields, *(headers.items() if isinstance(headers, dict) else headers)], False)
        first, *rest = (block[start : start + 16384] for start in range(0, len(block), 16384))
        parts = [frames.HeadersFrame(request.id, first, flags=["END_STREAM"] * end)]
        parts += [frames.ContinuationFrame(request.id, part) for part in rest]
        parts[-1].flags.add("END_HEADERS")
        self.write(b"".join(part.serialize() for part in parts))

    def data(self, request, data, end=True):
        self.send(frames.DataFrame(request.id, data, flags=["END_STREAM"] * end))

    def reset_stream(self, request, code):
        self.send(frames.RstStreamFrame(request.id, code))

    def go_away(self, last_id, code=0):
        self.send(frames.GoAwayFrame(last_stream_id=last_id, error_code=code))
