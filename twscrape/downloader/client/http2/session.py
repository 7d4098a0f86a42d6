"""One HTTP/2 connection.

h2 is given one frame at a time, because a fault loses the events of all that it was given at once. It never sees
GOAWAY, after which it would refuse the answers that are still due.

A stream's end may run any code of the user's, even the downloader's close, so the session settles before it tells.
"""

import struct
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.errors import ErrorCodes
from h2.exceptions import ProtocolError, StreamClosedError
from h2.settings import SettingCodes, Settings
from hpack import Decoder
from OpenSSL import SSL

from twscrape.downloader.client.connection import Connection, cause_of_loss
from twscrape.downloader.client.http2.stream import Http2Stream
from twscrape.downloader.client.parser import MAX_HEAD_SIZE

# Bodies are taken as fast as they come, so these only have to keep a long line full.
_STREAM_WINDOW, _CONNECTION_WINDOW = 4 << 20, 16 << 20
_FRAME_HEADER_SIZE, _GOAWAY = 9, 7
_GOAWAY_FIELDS = struct.Struct(">II")
_LAST_STREAM_ID = 2**31 - 1


class Http2Session:
    """Owns the connection and its open streams. Once retired it takes no more, and closes after the last."""

    def __init__(self, connection: Connection, on_change: Callable[["Http2Session"], None]) -> None:
        self.connection = connection
        self.is_retired = False
        self._on_change = on_change
        self._h2 = _greeting_connection()
        self._streams: dict[int, Http2Stream] = {}
        self._unsent: dict[int, memoryview] = {}
        self._unread = b""
        self._knows_limits = self._has_answered = False
        connection.listener = self

    @property
    def is_idle(self) -> bool:
        return not self._streams

    def has_room(self) -> bool:
        # Until the server has named its limit, only the first stream is safe.
        limit = self._h2.remote_settings.max_concurrent_streams if self._knows_limits else 0
        return len(self._streams) < limit and self.connection.is_writable and not self.is_retired

    def open(self, stream: Http2Stream) -> None:
        body = stream.transfer.request.body
        stream.session, stream.id = self, self._h2.get_next_available_stream_id()
        self._streams[stream.id] = stream
        self.is_retired |= stream.id == _LAST_STREAM_ID
        self._h2.send_headers(stream.id, stream.fields, end_stream=not body)
        if body:
            self._unsent[stream.id] = memoryview(body)
        self._flush()

    def drop(self, stream: Http2Stream) -> None:
        """Tells the server to stop, unless both sides have finished."""
        self._detach(stream)
        with suppress(StreamClosedError):
            self._h2.reset_stream(stream.id, ErrorCodes.CANCEL)
        self._settle()

    def retire(self) -> None:
        self.is_retired = True
        self._settle()

    def received(self, connection: Connection, data: bytes) -> None:
        data, start = self._unread + data, 0
        while connection.listener is self and start + _FRAME_HEADER_SIZE <= len(data):
            size = int.from_bytes(data[start : start + 3], "big")
            end = start + _FRAME_HEADER_SIZE + size
            if size > self._h2.max_inbound_frame_size:
                self._break("the answer is not HTTP/2")
            elif end > len(data):
                break
            else:
                self._read_frame(data[start:end])
            start = end
        self._unread = data[start:]
        # An idle connection must not pile up answers to the pings of a server that does not read them.
        self.is_retired |= self.is_idle and not connection.reusable
        self._settle()

    def lost(self, connection: Connection, error: BaseException | None) -> None:
        self._cut_all(cause_of_loss(error))

    def _read_frame(self, frame: bytes) -> None:
        if frame[3] == _GOAWAY and len(frame) >= _FRAME_HEADER_SIZE + _GOAWAY_FIELDS.size:
            last_id, code = _GOAWAY_FIELDS.unpack_from(frame, _FRAME_HEADER_SIZE)
            self._go_away(last_id & _LAST_STREAM_ID, code)
            return
        try:
            happened = self._h2.receive_data(frame)
        except ProtocolError as error:
            self._break(f"the server broke the rules of HTTP/2: {error}")
            return
        for event in happened:
            self._handle(event)

    def _handle(self, event: events.Event) -> None:
        if isinstance(event, events.RemoteSettingsChanged):
            self._knows_limits = True
        elif isinstance(event, events.DataReceived):
            self._h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        stream = self._streams.get(getattr(event, "stream_id", 0))
        if stream is None:
            return
        if isinstance(event, events.ResponseReceived):
            self._has_answered = True
            stream.head(self.connection, event.headers)
        elif isinstance(event, events.DataReceived) and event.data:
            stream.transfer.piece(event.data)
        elif isinstance(event, events.StreamEnded):
            stream.end()
        elif isinstance(event, events.StreamReset):
            self.drop(stream)
            cause = f"the server reset the stream ({_name_of(event.error_code)})"
            if event.error_code == ErrorCodes.HTTP_1_1_REQUIRED:
                stream.fall_back(cause)
            else:
                stream.cut(cause, may_repeat=event.error_code == ErrorCodes.REFUSED_STREAM)

    def _go_away(self, last_id: int, code: int) -> None:
        """The server has not touched the streams after ``last_id``, so even a POST among them can be sent again."""
        cause = f"the server ended the connection ({_name_of(code)})"
        wants_http1 = code == ErrorCodes.HTTP_1_1_REQUIRED
        for stream in self._retire_after(0 if wants_http1 else last_id):
            if wants_http1 and (stream.id > last_id or stream.is_safe):
                stream.fall_back(cause)
            else:
                # A server that takes some requests on each connection comes to every one in the end.
                stream.cut(cause, may_repeat=stream.id > last_id, is_counted=not last_id)

    def _break(self, cause: str) -> None:
        self.connection.abort()
        self._cut_all(cause)

    def _cut_all(self, cause: str) -> None:
        for stream in self._retire_after(0):
            # As with HTTP/1.1, a connection that has served may be closed at any moment.
            stream.lose_connection(cause, may_repeat=self._has_answered and stream.is_safe)

    def _retire_after(self, last_id: int) -> list[Http2Stream]:
        """Gives the streams that it lets go of, newest first, so that each can go to the front of the queue."""
        streams = [stream for stream in reversed(self._streams.values()) if stream.id > last_id]
        for stream in streams:
            self._detach(stream)
        self.retire()
        return streams

    def _detach(self, stream: Http2Stream) -> None:
        stream.session = None
        del self._streams[stream.id]
        self._unsent.pop(stream.id, None)

    def _settle(self) -> None:
        self._flush()
        if self.is_retired and self.is_idle and self.connection.listener is self:
            self._h2.close_connection()
            self._flush()
            self.connection.close()
        self._on_change(self)

    def _flush(self) -> None:
        for stream_id in list(self._unsent):
            self._upload(stream_id)
        data = self._h2.data_to_send()
        if data and self.connection.is_writable:
            try:
                self.connection.send(data)
            except SSL.Error:
                self.connection.is_writable = False
                self.connection.transport.abortConnection()

    def _upload(self, stream_id: int) -> None:
        """Sends as much of the body as the server's windows allow."""
        h2, rest = self._h2, self._unsent.pop(stream_id)
        while rest and (size := min(h2.local_flow_control_window(stream_id), h2.max_outbound_frame_size)) > 0:
            h2.send_data(stream_id, bytes(rest[:size]), end_stream=len(rest) <= size)
            rest = rest[size:]
        if rest:
            self._unsent[stream_id] = rest


class _LengthHidingDecoder(Decoder):
    """h2 ends the whole connection for one wrong ``content-length``, and does not know it by this spelling."""

    def decode(self, data: bytes, raw: bool = False) -> list[Any]:
        fields = super().decode(data, raw)
        return [(b"Content-Length" if name == b"content-length" else name, value) for name, value in fields]


def _greeting_connection() -> H2Connection:
    # The writer and the parser judge headers, and forgive what browsers forgive.
    h2 = H2Connection(
        H2Configuration(
            validate_outbound_headers=False, validate_inbound_headers=False, normalize_inbound_headers=False
        )
    )
    h2.decoder = _LengthHidingDecoder(MAX_HEAD_SIZE)
    h2.local_settings = Settings(
        initial_values={
            SettingCodes.ENABLE_PUSH: 0,
            SettingCodes.INITIAL_WINDOW_SIZE: _STREAM_WINDOW,
            SettingCodes.MAX_HEADER_LIST_SIZE: MAX_HEAD_SIZE,
        }
    )
    h2.initiate_connection()
    h2.increment_flow_control_window(_CONNECTION_WINDOW - h2.inbound_flow_control_window)
    return h2


def _name_of(code: int) -> str:
    try:
        return ErrorCodes(code).name
    except ValueError:
        return f"error {code}"
