import logging

import pytest
from OpenSSL import SSL, crypto
from pytest_twisted import ensureDeferred
from twisted.internet import ssl

from tests.downloader.answers import HELLO
from tests.downloader.certificates import Identity
from twscrape.downloader.contextfactory import (
    CertificateVerificationError,
    ScrapyClientContextFactory,
    ScrapyClientTLSOptions,
)
from twscrape.downloader.resolver import dnscache
from twscrape.exceptions import ConfigurationError, DownloadFailedError
from twscrape.http import Request


@pytest.fixture
def trusting(bare_downloader, authority):
    return lambda **settings: bare_downloader(DOWNLOAD_CA_CERTIFICATES=str(authority.path), **settings)


@pytest.mark.parametrize(
    ("cause", "identity"),
    [
        ("self-signed", lambda ca: Identity("site", ["127.0.0.1"])),
        ("issuer is not trusted", lambda ca: Identity("site", ["127.0.0.1"], Identity("Stranger"))),
        ("expired", lambda ca: Identity("site", ["127.0.0.1"], ca, days=-1)),
        ("another name", lambda ca: Identity("127.0.0.1", ["127.0.0.2", "localhost"], ca)),
    ],
)
@ensureDeferred
async def test_a_bad_certificate_is_refused_unless_verification_is_off(serve, trusting, authority, cause, identity):
    wire = serve(tls=identity(authority))
    with pytest.raises(CertificateVerificationError, match=f"{cause}.*DOWNLOAD_VERIFY_CERTIFICATES = False"):
        await trusting().fetch(Request(wire.url()))
    assert not wire.requests
    assert (await trusting(DOWNLOAD_VERIFY_CERTIFICATES="False").fetch(Request(wire.url()))).body == b"hello"


def name_of_kind(tag, content):
    return bytes([tag, len(content)]) + content


ODD_HOSTS = [b"*.test", b"*", b"*.*.test", b"a.*.test", b"127.0.0.1", b"", b"caf\xe9.test", b"b.test\0.a.test"]
ODD_NAMES = [
    *(name_of_kind(0x82, host) for host in ODD_HOSTS),
    name_of_kind(0x86, b"b.test"),  # As a URI.
    name_of_kind(0x87, b"\x7f\0\0\1\0"),  # An address of five bytes.
    name_of_kind(0xA5, b"\xa1\x08\x0c\x06b.test"),  # An EDI party.
]


@pytest.mark.parametrize("odd_name", ODD_NAMES)
@ensureDeferred
async def test_an_odd_extra_name_spoils_nothing_and_names_nobody(serve, trusting, authority, monkeypatch, odd_name):
    for host in ("a.test", "b.test"):
        monkeypatch.setitem(dnscache, host, "127.0.0.1")
    wire, downloader = serve(tls=Identity("b.test", ["A.test"], authority, odd_name=odd_name)), trusting()
    assert (await downloader.fetch(Request(wire.url(host="a.test")))).body == b"hello"
    for host in ("b.test", "127.0.0.1"):
        with pytest.raises(CertificateVerificationError, match="another name"):
            await downloader.fetch(Request(wire.url(host=host)))


@ensureDeferred
async def test_a_name_is_found_among_hundreds_and_never_in_the_subject(serve, trusting, authority):
    many = Identity("site", [*(f"site-{number}.test" for number in range(300)), "127.0.0.1"], authority)
    downloader = trusting()
    assert (await downloader.fetch(Request(serve(tls=many).url()))).body == b"hello"
    with pytest.raises(CertificateVerificationError, match="another name"):
        await downloader.fetch(Request(serve(tls=Identity("localhost", (), authority)).url(host="localhost")))


@ensureDeferred
async def test_a_private_authority_is_unknown_by_default(serve, bare_downloader, site_identity):
    with pytest.raises(CertificateVerificationError, match="DOWNLOAD_CA_CERTIFICATES"):
        await bare_downloader().fetch(Request(serve(tls=site_identity).url()))


@ensureDeferred
async def test_the_systems_authorities_are_trusted(serve, bare_downloader, site_identity, authority, monkeypatch):
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.path))
    assert (await bare_downloader().fetch(Request(serve(tls=site_identity).url()))).status == 200


@ensureDeferred
async def test_a_servers_own_certificate_may_be_trusted(serve, bare_downloader, site_identity, tmp_path):
    (tmp_path / "site.pem").write_bytes(b"\xef\xbb\xbf" + site_identity.pem.replace(b"\n", b"\r\n"))
    downloader = bare_downloader(DOWNLOAD_CA_CERTIFICATES=tmp_path / "site.pem")
    assert (await downloader.fetch(Request(serve(tls=site_identity).url()))).status == 200


@ensureDeferred
async def test_the_name_is_sent_and_checked(serve, trusting, site_identity, monkeypatch):
    names = []
    site_identity.context.set_tlsext_servername_callback(lambda session: names.append(session.get_servername()))
    wire, downloader = serve(tls=site_identity), trusting()
    for host in ("a.shop.test", "a.shop.test.", "a.b.shop.test"):
        monkeypatch.setitem(dnscache, host, "127.0.0.1")
    for host in ("a.shop.test", "a.shop.test.", "127.0.0.1"):
        await downloader.fetch(Request(wire.url(host=host)))
    assert names == [b"a.shop.test", b"a.shop.test", None]
    with pytest.raises(CertificateVerificationError, match="another name"):
        await downloader.fetch(Request(wire.url(host="a.b.shop.test")))


@pytest.mark.parametrize("limit", ["DOWNLOAD_TLS_MAX_VERSION", "DOWNLOADER_CLIENT_TLS_METHOD"])
@ensureDeferred
async def test_version_and_cipher_can_be_chosen(serve, trusting, site_identity, caplog, limit):
    caplog.set_level(logging.DEBUG, "twscrape.core.downloader.tls")
    cipher = "ECDHE-ECDSA-AES128-GCM-SHA256"
    downloader = trusting(
        DOWNLOADER_CLIENT_TLS_CIPHERS=cipher, DOWNLOADER_CLIENT_TLS_VERBOSE_LOGGING=True, **{limit: "TLSv1.2"}
    )
    await downloader.fetch(Request(serve(tls=site_identity).url()))
    assert f"SSL connection to 127.0.0.1 using protocol TLSv1.2, cipher {cipher}" in caplog.text


@ensureDeferred
async def test_a_server_below_the_minimum_version_is_refused(serve, trusting, site_identity):
    site_identity.context.set_max_proto_version(SSL.TLS1_2_VERSION)
    with pytest.raises(DownloadFailedError, match=r"TLS handshake with 127\.0\.0\.1:\d+ failed"):
        await trusting(DOWNLOAD_TLS_MIN_VERSION="TLSv1.3").fetch(Request(serve(tls=site_identity).url()))


@pytest.mark.parametrize("reply", [lambda c: c.write(HELLO), lambda c: c.close(), lambda c: c.reset()])
@ensureDeferred
async def test_a_server_that_speaks_no_tls_fails_clearly(serve, trusting, monkeypatch, reply):
    monkeypatch.setattr("tests.downloader.wire._Connection.dataReceived", lambda connection, data: reply(connection))
    with pytest.raises(DownloadFailedError, match="TLS handshake"):
        await trusting().fetch(Request(f"https://127.0.0.1:{serve().port}/"))


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("DOWNLOAD_TLS_MIN_VERSION", "1.2"),
        ("DOWNLOADER_CLIENT_TLS_METHOD", "SSLv3"),
        ("DOWNLOADER_CLIENT_TLS_CIPHERS", "nonsense"),
        ("DOWNLOAD_CA_CERTIFICATES", "missing.pem"),
        ("DOWNLOAD_CA_CERTIFICATES", __file__),
        ("DOWNLOADER_CLIENTCONTEXTFACTORY", "no.such.Factory"),
    ],
    ids=lambda value: value[-24:],
)
def test_a_wrong_setting_is_named_at_the_start(bare_downloader, name, value):
    with pytest.raises(ConfigurationError, match=name):
        bare_downloader(**{name: value})


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize("overridden", ["getCertificateOptions", "getContext", "creatorForNetloc", "TLS options"])
@ensureDeferred
async def test_a_context_factory_can_present_a_client_certificate(
    serve, trusting, authority, site_identity, overridden
):
    me, presented = Identity("me", ["me.test"], authority), []
    site_identity.context.set_verify(
        SSL.VERIFY_PEER, lambda session, certificate, *_: not presented.append(certificate)
    )
    key, certificate = crypto.PKey.from_cryptography_key(me.key), crypto.X509.from_cryptography(me.certificate)

    class Options(ScrapyClientContextFactory):
        def __init__(self):
            self._ssl_method = SSL.SSLv23_METHOD

        def getCertificateOptions(self):
            return ssl.CertificateOptions(privateKey=key, certificate=certificate, verify=False)

    class Context(ScrapyClientContextFactory):
        def getContext(self, hostname=None, port=None):
            return me.context

    class Creator(ScrapyClientContextFactory):
        def creatorForNetloc(self, hostname, port):
            mine = ssl.PrivateCertificate.fromCertificateAndKeyPair(ssl.Certificate(certificate), ssl.KeyPair(key))
            return ssl.optionsForClientTLS(hostname.decode(), ssl.Certificate.loadPEM(authority.pem), mine)

    class OwnOptions(Options):
        def creatorForNetloc(self, hostname, port):
            return ScrapyClientTLSOptions(hostname.decode(), self.getContext(), verbose_logging=False)

    factory = {"getCertificateOptions": Options, "getContext": Context, "creatorForNetloc": Creator}.get(
        overridden, OwnOptions
    )
    downloader = trusting(DOWNLOADER_CLIENTCONTEXTFACTORY=factory)
    await downloader.fetch(Request(serve(tls=site_identity).url()))
    assert presented[-1].to_cryptography() == me.certificate
    with pytest.raises(DownloadFailedError):
        await downloader.fetch(Request(serve(tls=Identity("site", ["other.test"], authority)).url()))
