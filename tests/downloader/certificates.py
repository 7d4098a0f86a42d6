"""Throwaway certificates."""

import ipaddress
from datetime import datetime, timedelta, timezone

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from OpenSSL import SSL, crypto
from twisted.internet.interfaces import IOpenSSLServerConnectionCreator
from zope.interface import implementer

from tests.support.versions import is_before


@implementer(IOpenSSLServerConnectionCreator)
class Identity:
    """A key and its certificate. Without ``hosts`` it is an authority. ``odd_name`` is DER."""

    def __init__(self, name, hosts=(), issuer=None, days=1, odd_name=b""):
        self.key = ec.generate_private_key(ec.SECP256R1())
        self.name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
        issuer, now = issuer or self, datetime.now(timezone.utc)
        builder = x509.CertificateBuilder(
            issuer.name,
            self.name,
            self.key.public_key(),
            x509.random_serial_number(),
            (now - timedelta(days=9)).replace(tzinfo=None),
            (now + timedelta(days=days)).replace(tzinfo=None),
        ).add_extension(x509.BasicConstraints(ca=not hosts, path_length=None), critical=True)
        if hosts:
            names = x509.SubjectAlternativeName(map(_general_name, hosts))
            builder = builder.add_extension(_preceded(names, odd_name) if odd_name else names, critical=False)
        self.certificate = builder.sign(issuer.key, hashes.SHA256())
        self.pem = self.certificate.public_bytes(serialization.Encoding.PEM)
        self.context = SSL.Context(SSL.TLS_METHOD)
        self.context.use_certificate(_for_openssl(self.certificate, crypto.X509.from_cryptography))
        self.context.use_privatekey(_for_openssl(self.key, crypto.PKey.from_cryptography_key))

    def serverConnectionForTLS(self, protocol):
        return SSL.Connection(self.context, None)


def _preceded(names, odd_name):
    content = odd_name + names.public_bytes()[2:]
    assert len(content) < 128
    return x509.UnrecognizedExtension(names.oid, bytes([0x30, len(content)]) + content)


def _general_name(host):
    try:
        return x509.IPAddress(ipaddress.ip_address(host))
    except ValueError:
        return x509.DNSName(host)


def _for_openssl(value, wrap):
    return wrap(value) if is_before("pyOpenSSL", "24.3") else value
