"""Where a request's bytes go. Requests with the same route may share a connection."""

import re
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple
from urllib.parse import unquote_to_bytes

from twscrape.base.text import hide_password, to_unicode
from twscrape.downloader.credentials import basic_auth
from twscrape.exceptions import NotSupported
from twscrape.http.urls import Origin, parse_origin

_is_host = re.compile(r"[\w.\-]+|[0-9a-f:.]+(%[\w.\-]+)?", re.ASCII).fullmatch
_SOCKS_SCHEMES = ("socks5", "socks5h", "socks")  # GNOME writes the last in all_proxy.
_SOCKS_PORT = 1080


class Hop(NamedTuple):
    host: str
    port: int
    scheme: str

    @property
    def tls(self) -> bool:
        return self.scheme == "https"

    @property
    def is_socks(self) -> bool:
        return self.scheme in _SOCKS_SCHEMES

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


@dataclass(eq=False, slots=True)
class Route:
    """Compared by identity, which is quick to hash: ``route_to`` gives the same object for the same arguments."""

    site: Hop
    proxy: Hop | None
    proxy_authorization: bytes | None
    bind_address: tuple[str, int] | None
    # What goes before the path in the request line, and the values that headers get unless the request has its own.
    target_prefix: str
    host_header: bytes
    authorization: bytes | None


@lru_cache(maxsize=4096)
def route_to(
    origin: Origin,
    proxy: str | bytes | None,
    proxy_authorization: bytes | None,
    bind_address: tuple[str, int] | str | None,
) -> Route:
    site = _hop(origin)
    authority = str(site).removesuffix(":443" if site.tls else ":80")
    via = _proxy_origin(to_unicode(proxy)) if proxy else None
    hop = _hop(via) if via else None
    return Route(
        site=site,
        proxy=hop,
        proxy_authorization=(proxy_authorization or _basic(via.userinfo)) if via else None,
        bind_address=(bind_address, 0) if isinstance(bind_address, str) else bind_address,
        target_prefix=f"{origin.scheme}://{authority}" if hop and not (site.tls or hop.is_socks) else "",
        host_header=authority.encode(),
        authorization=_basic(origin.userinfo),
    )


def _proxy_origin(url: str) -> Origin:
    if re.search(r"[/?#].*@", url.partition("://")[2] or url):
        # Part of the password would be taken for the host or the port, and shown in the error.
        raise ValueError("The proxy's user name or password contains /, ? or #, which must be percent-encoded")
    origin = parse_origin(url if "://" in url else f"http://{url}")
    if origin.scheme not in ("http", "https", *_SOCKS_SCHEMES):
        raise NotSupported(f"A proxy must be http://, https://, socks5:// or socks5h://, not {hide_password(url)}")
    return origin


def _hop(origin: Origin) -> Hop:
    host = origin.host if origin.host.isascii() else origin.host.encode("idna").decode()
    default_port = _SOCKS_PORT if origin.scheme in _SOCKS_SCHEMES else 80
    port = default_port if origin.port is None else origin.port
    if not _is_host(host) or not 0 < port < 65536:
        raise ValueError(f"invalid hostname or port: {origin.netloc!r}")
    return Hop(host, port, origin.scheme)


def _basic(userinfo: str | None) -> bytes | None:
    if not userinfo:
        return None
    user, _, password = userinfo.partition(":")
    return basic_auth(unquote_to_bytes(user), unquote_to_bytes(password))
