"""The SSI's key. Devices know it by its fingerprint, so its certificate is only a wrapper, kept small."""

import datetime
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ed25519

from artour_core.storage.key_files import ensure_key_file
from wire_protocol.connection import fingerprint_of


def key_file(folder: Path) -> Path:
    return ensure_key_file(folder / "key.pem", _make)


def fingerprint(folder: Path) -> bytes:
    return fingerprint_of(x509.load_pem_x509_certificate(key_file(folder).read_bytes()))


def _make() -> tuple[ed25519.Ed25519PrivateKey, x509.Certificate]:
    key = ed25519.Ed25519PrivateKey.generate()
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "ssi")])
    start, end = datetime.datetime(2000, 1, 1), datetime.datetime(2049, 1, 1)
    return key, x509.CertificateBuilder(name, name, key.public_key(), 1, start, end).sign(key, None)
