"""Certificates with the faults that real ones have, and servers that show them."""

import datetime
import itertools
import ssl
from dataclasses import dataclass
from functools import cache

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from cryptography.x509.oid import AuthorityInformationAccessOID

_SERIALS = itertools.count(1)
_SIGNS = x509.KeyUsage(False, False, False, False, False, True, True, False, False)


@dataclass
class Issued:
    certificate: x509.Certificate
    key: object

    @property
    def pem(self):
        return self.certificate.public_bytes(Encoding.PEM)

    @property
    def der(self):
        return self.certificate.public_bytes(Encoding.DER)


@cache
def rsa_key():
    return rsa.generate_private_key(65537, 2048)


def authority(name, issuer=None, *, has_key_usage=True, is_critical=True, **options):
    extensions = [(x509.BasicConstraints(True, None), is_critical), *[(_SIGNS, True)] * has_key_usage]
    return issue(name, issuer, extensions=extensions, **options)


def for_host(name, issuer, **options):
    names = x509.SubjectAlternativeName([x509.DNSName(name)])
    return issue(name, issuer, extensions=[(names, False), *options.pop("extensions", ())], **options)


def issue(name, issuer, *, extensions=(), key=None, issuer_url="", days=(-1, 1)):
    """With no issuer it signs itself."""
    key, now = key or ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.UTC)
    subject = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, name)])
    start, end = (now + datetime.timedelta(days=each) for each in days)
    issuer_name = issuer.certificate.subject if issuer else subject
    builder = x509.CertificateBuilder(issuer_name, subject, key.public_key(), next(_SERIALS), start, end)
    if issuer_url:
        place = x509.UniformResourceIdentifier(issuer_url)
        link = x509.AccessDescription(AuthorityInformationAccessOID.CA_ISSUERS, place)
        builder = builder.add_extension(x509.AuthorityInformationAccess([link]), False)
    for extension, is_critical in extensions:
        builder = builder.add_extension(extension, is_critical)
    return Issued(builder.sign(issuer.key if issuer else key, hashes.SHA256()), key)


class Showing:
    """Stands in for an `Origin`'s authority, and shows one chain whatever the name."""

    def __init__(self, folder, *chain, ciphers="", newest=None, client_certificate=ssl.CERT_NONE):
        file = folder / f"chain{next(_SERIALS)}.pem"
        key = chain[0].key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
        file.write_bytes(key + b"".join(each.pem for each in chain))
        self._context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self._context.load_cert_chain(file)
        self._context.verify_mode = client_certificate
        if ciphers:
            self._context.set_ciphers(ciphers)
        if ciphers or newest:
            self._context.maximum_version = newest or ssl.TLSVersion.TLSv1_2

    def server_context(self, protocols=()):
        self._context.set_alpn_protocols(protocols)
        return self._context
