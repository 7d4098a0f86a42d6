"""Whether a certificate names a host.

Each name is judged alone. cryptography and service_identity refuse a whole certificate for one name that they cannot
read or do not like, and real ones list such names beside the good: ``*.local``, an address written as a host name.
"""

from collections.abc import Iterator
from contextlib import suppress
from ipaddress import ip_address

from OpenSSL.crypto import FILETYPE_ASN1, X509, dump_certificate
from service_identity import CertificateError
from service_identity.hazmat import DNS_ID, DNSPattern

# The DER tags, and the identifier of subjectAltName, from RFC 5280.
_EXTENSIONS, _DNS_NAME, _IP_ADDRESS = 0xA3, 0x82, 0x87
_ALTERNATIVE_NAMES = b"\x55\x1d\x11"
_LONG_FORM = 0x80


def names_address(certificate: X509, address: str) -> bool:
    return (_IP_ADDRESS, ip_address(address).packed) in _alternative_names(certificate)


def names_host(certificate: X509, host: str) -> bool:
    for tag, name in _alternative_names(certificate):
        with suppress(CertificateError, ValueError):
            if tag == _DNS_NAME and DNS_ID(host).verify(DNSPattern.from_bytes(name)):
                return True
    return False


def _alternative_names(certificate: X509) -> Iterator[tuple[int, bytes]]:
    """OpenSSL has verified the certificate by now, and with that the structure which is walked here."""
    _, signed = next(_members(dump_certificate(FILETYPE_ASN1, certificate)))
    extensions = dict(_elements(signed)).get(_EXTENSIONS)
    for _, extension in _members(extensions) if extensions else ():
        (_, identifier), *_, (_, value) = _elements(extension)
        if identifier == _ALTERNATIVE_NAMES:
            yield from _members(value)


def _members(sequence: bytes) -> Iterator[tuple[int, bytes]]:
    _, content = next(_elements(sequence))
    return _elements(content)


def _elements(der: bytes) -> Iterator[tuple[int, bytes]]:
    """The tag and the content of each."""
    position = 0
    while position + 2 <= len(der):
        tag, size, start = der[position], der[position + 1], position + 2
        if size >= _LONG_FORM:
            start += size - _LONG_FORM
            size = int.from_bytes(der[position + 2 : start], "big")
        position = start + size
        yield tag, der[start:position]
