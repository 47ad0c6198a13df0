"""This installation's certificate authority, which signs what the proxy shows the browser."""

import datetime
import plistlib
import secrets
from pathlib import Path
from uuid import UUID

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec
from cryptography.hazmat.primitives.serialization import Encoding
from cryptography.x509.oid import ExtendedKeyUsageOID

from artour_core.storage.key_files import ensure_key_file


def authority_file(folder: Path) -> Path:
    return ensure_key_file(folder / "authority.pem", _make)


def certificate_of(folder: Path) -> x509.Certificate:
    """Returns the certificate without its key."""
    return x509.load_pem_x509_certificate(authority_file(folder).read_bytes())


def certificate_pem(folder: Path) -> bytes:
    return certificate_of(folder).public_bytes(Encoding.PEM)


def name_of(certificate: x509.Certificate) -> str:
    return certificate.subject.rfc4514_string().removeprefix("CN=")


def apple_profile(certificate: x509.Certificate) -> bytes:
    """Wraps the certificate in the configuration profile that iOS installs. Installing it again replaces it."""
    digest = certificate.fingerprint(hashes.SHA256())

    def payload(kind: str, content: object, unique: bytes) -> dict[str, object]:
        return {
            "PayloadType": kind,
            "PayloadVersion": 1,
            "PayloadIdentifier": f"express.web.artour.{unique.hex()}",
            "PayloadUUID": str(UUID(bytes=unique, version=4)),
            "PayloadDisplayName": name_of(certificate),
            "PayloadContent": content,
        }

    root = payload("com.apple.security.root", certificate.public_bytes(Encoding.DER), digest[:16])
    return plistlib.dumps(payload("Configuration", [root], digest[16:]))


def _make() -> tuple[ec.EllipticCurvePrivateKey, x509.Certificate]:
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, f"artour {secrets.token_hex(4)}")])
    now = datetime.datetime.now(datetime.UTC)
    start, end = now - datetime.timedelta(days=365), now + datetime.timedelta(days=20 * 365)
    usage = x509.KeyUsage(
        digital_signature=False,
        content_commitment=False,
        key_encipherment=False,
        data_encipherment=False,
        key_agreement=False,
        key_cert_sign=True,
        crl_sign=True,
        encipher_only=False,
        decipher_only=False,
    )
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), x509.random_serial_number(), start, end)
        .add_extension(x509.BasicConstraints(ca=True, path_length=0), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.SERVER_AUTH]), critical=False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
        .sign(key, hashes.SHA256())
    )
    return key, certificate
