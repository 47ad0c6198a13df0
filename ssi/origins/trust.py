"""Which certificates and ciphers are accepted from origins: those that a browser accepts."""

import os
import ssl
import sys
from collections.abc import Sequence
from functools import lru_cache

import certifi
import truststore
from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding
from OpenSSL import crypto

# The suites that Chromium or Firefox offers below TLS 1.3, the best first. Since OpenSSL 3, security level 1 refuses
# SHA-1 signatures and allows a private authority's 1,024-bit keys, as they do.
CIPHERS = (
    "ECDHE+AESGCM:ECDHE+CHACHA20:ECDHE+AES+SHA1:AES128-GCM-SHA256:AES256-GCM-SHA384:AES128-SHA:AES256-SHA"
    f":!aNULL:!PSK:@SECLEVEL={1 if ssl.OPENSSL_VERSION_INFO >= (3,) else 2}"
)
HAS_SYSTEM_VERIFIER = sys.platform in ("darwin", "win32")
_CONTEXTS = 32


class Trust:
    """The authorities of this machine and those of its operator, and the TLS contexts that go by them."""

    def __init__(self, extra_ca_file: str = "") -> None:
        """Raises OSError if that file cannot be used."""
        paths = ssl.get_default_verify_paths()
        is_overridden = paths.openssl_cafile_env in os.environ or paths.openssl_capath_env in os.environ
        self._asks_system = HAS_SYSTEM_VERIFIER and not is_overridden
        has_roots = paths.cafile or (paths.capath and os.listdir(paths.capath))
        system = (paths.cafile, paths.capath) if has_roots else (certifi.where(), None)
        self._roots: list[tuple[str | None, str | None]] = [] if self._asks_system else [system]
        self._roots += [(extra_ca_file, None)] if extra_ca_file else []
        self.context = lru_cache(_CONTEXTS)(self._make_context)
        self.context(True, True, b"")

    @property
    def fetches_issuers_itself(self) -> bool:
        """The system's verifier does, and would take any certificate that it was handed for an authority."""
        return self._asks_system

    def intermediates_for(self, chain: Sequence[x509.Certificate]) -> bytes | None:
        """Those that lead from the first certificate to a trusted authority, or None if they do not reach one."""
        store = crypto.X509Store()
        for file, folder in self._roots:
            store.load_locations(file, folder)
        leaf, *others = map(crypto.X509.from_cryptography, chain)
        try:
            verified = crypto.X509StoreContext(store, leaf, others).get_verified_chain()
        except crypto.X509StoreContextError:
            return None
        between = (each.to_cryptography() for each in verified[1:-1])
        return b"".join(each.public_bytes(Encoding.DER) for each in between if each.subject != each.issuer)

    def _make_context(self, offers_http2: bool, checks_name: bool, intermediates: bytes) -> ssl.SSLContext:
        """`intermediates` come from `intermediates_for`. They help to build a chain, and none can end one."""
        context = (truststore.SSLContext if self._asks_system else ssl.SSLContext)(ssl.PROTOCOL_TLS_CLIENT)
        for file, folder in self._roots:
            context.load_verify_locations(file, folder)
        if intermediates:
            context.load_verify_locations(cadata=intermediates)
        else:
            context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
        context.check_hostname = checks_name
        if not self._asks_system:
            context.hostname_checks_common_name = False
        context.options |= ssl.OP_LEGACY_SERVER_CONNECT
        context.set_ciphers(CIPHERS)
        context.set_alpn_protocols(["h2", "http/1.1"] if offers_http2 else ["http/1.1"])
        return context


def has_plain_name(host: str) -> bool:
    """OpenSSL lets no wildcard stand for a label with an underscore, while browsers do."""
    return "_" not in host


def is_named_in(certificate: bytes, host: str) -> bool:
    """For a host that has no plain name. A wildcard stands for its whole first label, under two others or more."""
    try:
        extensions = x509.load_der_x509_certificate(certificate).extensions
        names = extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except (ValueError, x509.ExtensionNotFound, x509.DuplicateExtension):
        return False
    parent = host.partition(".")[2]
    wanted = {host, f"*.{parent}"} if "." in parent else {host}
    return any(name.lower() in wanted for name in names.get_values_for_type(x509.DNSName))
