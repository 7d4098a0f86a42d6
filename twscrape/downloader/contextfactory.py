"""TLS settings, and the check of a server's certificate."""

import os
from functools import cached_property
from typing import Any, NoReturn

import certifi
from OpenSSL import SSL
from OpenSSL.crypto import X509
from twisted.internet.abstract import isIPAddress, isIPv6Address
from twisted.python.failure import Failure

from twscrape.base.protocols import Crawler
from twscrape.base.settings import BaseSettings
from twscrape.downloader.certificates import names_address, names_host
from twscrape.exceptions import ConfigurationError, DownloadFailedError

_VERSIONS = {
    "TLSv1.0": SSL.TLS1_VERSION,
    "TLSv1.1": SSL.TLS1_1_VERSION,
    "TLSv1.2": SSL.TLS1_2_VERSION,
    "TLSv1.3": SSL.TLS1_3_VERSION,
}
_OP_LEGACY_SERVER_CONNECT = 0x4
_X509_V_FLAG_PARTIAL_CHAIN = 0x80000
_FAULTS = {
    9: "it is not valid yet",
    10: "it has expired",
    18: "it is self-signed",
    19: "its issuer is not trusted",
    20: "its issuer is not trusted, or the server did not send the intermediate certificate",
}


class CertificateVerificationError(DownloadFailedError):
    """The server's certificate is not to be trusted."""

    # Tells the retry middleware that asking again will not help.
    permanent = True


class ScrapyClientContextFactory:
    """Makes the TLS side of each connection, all from one context.

    Subclasses override ``getCertificateOptions``, ``getContext`` or ``creatorForNetloc``.
    """

    # Old subclasses often replace __init__ without calling it.
    _ciphers: str | None = None
    _min_version: str | None = None
    _max_version: str | None = None
    _ca_path: str | None = None
    _verify = True

    def __init__(
        self,
        method: int = SSL.SSLv23_METHOD,
        tls_verbose_logging: bool = False,
        tls_ciphers: str | None = None,
        *args: object,
        verify_certificates: bool = True,
        tls_min_version: str | None = None,
        tls_max_version: str | None = None,
        **kwargs: object,
    ) -> None:
        self._ssl_method = method
        self.tls_verbose_logging = tls_verbose_logging
        self._ciphers = tls_ciphers
        self._verify = verify_certificates
        self._min_version = tls_min_version
        self._max_version = tls_max_version

    @classmethod
    def from_crawler(cls, crawler: "Crawler", *args: Any, **kwargs: Any) -> "ScrapyClientContextFactory":
        return cls.from_settings(crawler.settings, *args, **kwargs)

    @classmethod
    def from_settings(cls, settings: BaseSettings, *args: Any, **kwargs: Any) -> "ScrapyClientContextFactory":
        factory = cls(*args, **kwargs)
        only = (
            None
            if settings["DOWNLOADER_CLIENT_TLS_METHOD"] == "TLS"
            else _version(settings, "DOWNLOADER_CLIENT_TLS_METHOD")
        )
        factory._min_version = _version(settings, "DOWNLOAD_TLS_MIN_VERSION") or factory._min_version or only
        factory._max_version = _version(settings, "DOWNLOAD_TLS_MAX_VERSION") or factory._max_version or only
        factory._ciphers = factory._ciphers or settings["DOWNLOADER_CLIENT_TLS_CIPHERS"]
        factory._verify = factory._verify and settings.getbool("DOWNLOAD_VERIFY_CERTIFICATES")
        factory._ca_path = settings["DOWNLOAD_CA_CERTIFICATES"]
        factory._check_settings()
        return factory

    def getCertificateOptions(self) -> Any:
        """Anything with ``getContext()``, such as Twisted's ``CertificateOptions``."""
        return _Options(self._ciphers, self._min_version, self._max_version)

    def getContext(self, hostname: str | bytes | None = None, port: int | None = None) -> SSL.Context:
        return self._verifying(self.getCertificateOptions().getContext())

    def creatorForNetloc(self, hostname: bytes, port: int) -> object:
        return ScrapyClientTLSOptions(hostname.decode(), self._shared_context)

    @cached_property
    def _shared_context(self) -> SSL.Context:
        """Built at the first HTTPS request, because reading the system's authorities is slow."""
        return self._verifying(self.getContext())

    def _verifying(self, context: SSL.Context) -> SSL.Context:
        """A context that already verifies, against authorities of its own, is left as it is."""
        if self._verify and context.get_verify_mode() == SSL.VERIFY_NONE:
            context.set_verify(SSL.VERIFY_PEER)
            context.set_default_verify_paths()
            # OpenSSL cannot read the system's store on macOS and Windows, and slim containers have none.
            context.load_verify_locations(certifi.where())
            self._trust_own_authorities(context)
        return context

    def _check_settings(self) -> None:
        self._trust_own_authorities(_Options(self._ciphers, self._min_version, self._max_version).getContext())

    def _trust_own_authorities(self, context: SSL.Context) -> None:
        if not self._ca_path:
            return
        path = os.path.expanduser(self._ca_path)
        try:
            context.load_verify_locations(path)
        except SSL.Error as error:
            raise ConfigurationError(f"DOWNLOAD_CA_CERTIFICATES: {path} is not a readable PEM file") from error
        # The file may hold an intermediate, or the server's own certificate, rather than a root.
        store = context.get_cert_store()
        assert store is not None
        store.set_flags(_X509_V_FLAG_PARTIAL_CHAIN)


BrowserLikeContextFactory = ScrapyClientContextFactory


class _Options:
    def __init__(self, ciphers: str | None, min_version: str | None, max_version: str | None) -> None:
        self._context = context = SSL.Context(SSL.TLS_CLIENT_METHOD)
        context.set_options(SSL.OP_ALL | SSL.OP_NO_COMPRESSION | _OP_LEGACY_SERVER_CONNECT)
        context.set_min_proto_version(_VERSIONS.get(min_version or "", 0))
        context.set_max_proto_version(_VERSIONS.get(max_version or "", 0))
        try:
            context.set_cipher_list((ciphers or "DEFAULT").encode())
        except SSL.Error as error:
            raise ConfigurationError(f"DOWNLOADER_CLIENT_TLS_CIPHERS: {ciphers!r} selects no cipher") from error

    def getContext(self) -> SSL.Context:
        return self._context


class ScrapyClientTLSOptions:
    """Twisted's ``IOpenSSLClientConnectionCreator`` for one host."""

    def __init__(self, hostname: str, ctx: SSL.Context, verbose_logging: bool = False) -> None:
        self._hostname = hostname.rstrip(".")
        self._is_address = isIPAddress(self._hostname) or isIPv6Address(self._hostname)
        self._context = ctx

    def clientConnectionForTLS(self, tlsProtocol: object) -> SSL.Connection:
        connection = SSL.Connection(self._context, None)
        if not self._is_address:
            connection.set_tlsext_host_name(self._hostname.encode())
        if self._context.get_verify_mode() != SSL.VERIFY_NONE:
            connection.set_verify(SSL.VERIFY_PEER, self._check)
        return connection

    def _check(self, connection: SSL.Connection, certificate: X509, fault: int, depth: int, ok: int) -> bool:
        if not ok:
            self._refuse(connection, _FAULTS.get(fault, f"OpenSSL verification error {fault}"))
        names = names_address if self._is_address else names_host
        if depth == 0 and not names(certificate, self._hostname):
            self._refuse(connection, "it was issued for another name")
        return True

    def _refuse(self, connection: SSL.Connection, cause: str) -> NoReturn:
        refusal = CertificateVerificationError(
            f"The certificate of {self._hostname} could not be verified: {cause}. Trust its issuer with"
            " DOWNLOAD_CA_CERTIFICATES, or turn the check off with DOWNLOAD_VERIFY_CERTIFICATES = False."
        )
        # An older pyOpenSSL fails the handshake for an exception from here, but does not pass the exception on.
        if tell := getattr(connection.get_app_data(), "failVerification", None):
            tell(Failure(refusal))
        raise refusal


def _version(settings: BaseSettings, name: str) -> str | None:
    version: str | None = settings[name]
    if version and version not in _VERSIONS:
        raise ConfigurationError(f"{name} is {version!r}; the known versions are {', '.join(_VERSIONS)}")
    return version
