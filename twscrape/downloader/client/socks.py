"""A tunnel through a SOCKS5 proxy (RFC 1928), with a password (RFC 1929). The proxy looks up the site's name."""

from ipaddress import ip_address

from twisted.internet.error import ConnectionClosed

from twscrape.downloader.client.connection import Connection, NextBytes
from twscrape.downloader.client.route import Hop
from twscrape.downloader.credentials import user_and_password
from twscrape.exceptions import TunnelError

MAX_FIELD_SIZE = 255

_VERSION, _LOGIN_VERSION, _CONNECT = 5, 1, 1
_NO_LOGIN, _PASSWORD = 0, 2
_IPV4, _NAME, _IPV6 = 1, 3, 4
_ADDRESS_SIZES = {_IPV4: 4, _IPV6: 16}
_REFUSALS = {
    1: "general failure",
    2: "its rules do not allow the connection",
    3: "the site's network is unreachable",
    4: "the site is unreachable, or its name has no address",
    5: "the site refused the connection",
    6: "the site did not answer in time",
    7: "it does not support CONNECT",
    8: "it does not support this kind of address",
}


class _Refused(Exception):
    pass


class _Dialogue:
    """Reads replies of a known size, however they are split."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._unread = b""

    async def ask(self, message: bytes, size: int) -> bytes:
        self._connection.send(message)
        return await self.read(size)

    async def read(self, size: int) -> bytes:
        while len(self._unread) < size:
            self._unread += await NextBytes(self._connection).arrived
        reply, self._unread = self._unread[:size], self._unread[size:]
        return reply


async def open_socks_tunnel(connection: Connection) -> None:
    route, dialogue = connection.route, _Dialogue(connection)
    try:
        await _log_in(dialogue, route.proxy_authorization)
        await _connect(dialogue, route.site)
    except (_Refused, ConnectionClosed) as cause:
        raise TunnelError(f"Could not open SOCKS5 tunnel with proxy {route.proxy} [{cause}]") from None


async def _log_in(dialogue: _Dialogue, authorization: bytes | None) -> None:
    login = b"".join(map(_counted, user_and_password(authorization))) if authorization else b""
    methods = bytes([_NO_LOGIN, _PASSWORD] if login else [_NO_LOGIN])
    version, method = await dialogue.ask(bytes([_VERSION]) + _counted(methods), 2)
    if version != _VERSION:
        raise _Refused("its answer is not SOCKS5")
    if method not in methods:
        raise _Refused("it does not take passwords" if login else "it asks for a user name and password")
    if method == _PASSWORD:
        _, status = await dialogue.ask(bytes([_LOGIN_VERSION]) + login, 2)
        if status:
            raise _Refused("it refused the user name or password")


async def _connect(dialogue: _Dialogue, site: Hop) -> None:
    request = bytes([_VERSION, _CONNECT, 0]) + _address(site.host) + site.port.to_bytes(2, "big")
    version, status = await dialogue.ask(request, 2)
    if status:
        raise _Refused(_REFUSALS.get(status, f"error {status}"))
    _, kind = await dialogue.read(2)
    if version != _VERSION or kind not in (_IPV4, _NAME, _IPV6):
        raise _Refused("its answer is not SOCKS5")
    # The proxy's own address and port, which must not be taken for the site's first bytes.
    size = _ADDRESS_SIZES.get(kind) or (await dialogue.read(1))[0]
    await dialogue.read(size + 2)


def _address(host: str) -> bytes:
    try:
        address = ip_address(host)
    except ValueError:
        return bytes([_NAME]) + _counted(host.encode())
    return bytes([_IPV4 if address.version == 4 else _IPV6]) + address.packed


def _counted(field: bytes) -> bytes:
    if len(field) > MAX_FIELD_SIZE:
        raise ValueError(f"SOCKS5 takes no host name, user name or password of more than {MAX_FIELD_SIZE} bytes")
    return bytes([len(field)]) + field
