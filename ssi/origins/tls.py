"""Secure connections to origins. When one cannot be made, finds out why, and mends what a browser would."""

import asyncio
import ssl
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field

from cachetools import TTLCache
from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives.serialization import pkcs7
from cryptography.x509.oid import AuthorityInformationAccessOID
from OpenSSL import SSL

from ssi.origins.duplex import Duplex
from ssi.origins.network import CONNECT_TIMEOUT_S
from ssi.origins.routes import Route
from ssi.origins.trust import CIPHERS, Trust, has_plain_name, is_named_in
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError

type Download = Callable[[str], Awaitable[bytes]]

_ISSUER_IS_MISSING = (
    20,
    21,
)  # OpenSSL's X509_V_ERR_UNABLE_TO_GET_ISSUER_CERT_LOCALLY, and its kin for a lone one.
_MAX_ISSUERS = 4
_HOSTS = 1024
_MEMORY_S = 3600


@dataclass
class _Handshake:
    """What an origin shows to a client that verifies nothing, and that sends it nothing either."""

    chain: list[x509.Certificate] = field(default_factory=list)
    wants_client_certificate: bool = False


class Tls:
    """Makes verified connections along one route, and remembers the intermediates that each host leaves out."""

    def __init__(self, trust: Trust, route: Route, download: Download) -> None:
        self._trust, self._route, self._download = trust, route, download
        self._intermediates: TTLCache[tuple[str, int], bytes] = TTLCache(_HOSTS, _MEMORY_S)
        self._asking: TTLCache[tuple[str, int], bool] = TTLCache(_HOSTS, _MEMORY_S)

    async def connect(self, host: str, port: int, *, offers_http2: bool) -> tuple[Duplex, bool]:
        """The connection, and whether it speaks HTTP/2."""
        try:
            try:
                return await self._shake_hands(host, port, offers_http2)
            except ssl.SSLCertVerificationError as error:
                # The system's verifier raises this with a message alone.
                is_incomplete = getattr(error, "verify_code", None) in _ISSUER_IS_MISSING
                if not is_incomplete or not await self._complete_chain(host, port):
                    raise
            return await self._shake_hands(host, port, offers_http2)
        except ssl.SSLCertVerificationError as error:
            raise _distrust(host, getattr(error, "verify_message", None) or str(error)) from None
        except OSError as error:
            if isinstance(error, ssl.SSLError | ConnectionResetError):
                await self.check_for_client_certificate(host, port, sent=False)
            cause = getattr(error, "reason", None) or "the connection was closed"
            message = f"No secure connection could be made to {host}: {cause}. Try again later."
            raise FetchError(FailureKind.TLS_PROTOCOL_ERROR, message, sent=False) from None

    async def check_for_client_certificate(self, host: str, port: int, *, sent: bool) -> None:
        """For an origin that has turned artour away. Raises FetchError if it asks for a client certificate."""
        if (host, port) not in self._asking and (seen := await self._observe(host, port)).chain:
            self._asking[host, port] = seen.wants_client_certificate
        if self._asking.get((host, port)):
            message = f"{host} asks for a client certificate, which only your browser can present."
            raise FetchError(FailureKind.TLS_ALERT_RECEIVED, message, sent=sent)

    async def _shake_hands(self, host: str, port: int, offers_http2: bool) -> tuple[Duplex, bool]:
        name = host.rstrip(".")
        context = self._trust.context(
            offers_http2, has_plain_name(name), self._intermediates.get((host, port), b"")
        )
        duplex = await self._route.connect(host, port)
        try:
            tls = await duplex.start_tls(context, name)
            if not has_plain_name(name) and not is_named_in(tls.getpeercert(True) or b"", name):
                raise _distrust(host, f"it is not valid for {name}")
        except BaseException:
            duplex.close()
            raise
        return duplex, tls.selected_alpn_protocol() == "h2"

    async def _complete_chain(self, host: str, port: int) -> bool:
        """Fetches the issuers that the origin's certificates link to (RFC 5280 section 4.2.2.1)."""
        if self._trust.fetches_issuers_itself:
            return False
        chain, tried = (await self._observe(host, port)).chain, set[str]()
        while len(tried) < _MAX_ISSUERS:
            if not (
                url := next((url for each in chain for url in _issuer_urls(each) if url not in tried), "")
            ):
                break
            tried.add(url)
            with suppress(FetchError, TimeoutError):
                async with asyncio.timeout(CONNECT_TIMEOUT_S):
                    chain += _certificates_in(await self._download(url))
            if intermediates := await asyncio.to_thread(self._trust.intermediates_for, chain):
                self._intermediates[host, port] = intermediates
                return True
        return False

    async def _observe(self, host: str, port: int) -> _Handshake:
        """Python's ssl module shows nothing of a handshake that fails, so this one is made by pyOpenSSL."""
        seen = _Handshake()

        def note_state(connection: SSL.Connection, *_: int) -> None:
            seen.wants_client_certificate |= b"certificate request" in connection.get_state_string()

        context = SSL.Context(SSL.TLS_CLIENT_METHOD)
        context.set_cipher_list(CIPHERS.encode())
        context.set_options(ssl.OP_LEGACY_SERVER_CONNECT)
        context.set_info_callback(note_state)
        client = SSL.Connection(context)
        client.set_tlsext_host_name(host.rstrip(".").encode())
        client.set_connect_state()
        with suppress(FetchError, OSError, SSL.Error):
            async with asyncio.timeout(CONNECT_TIMEOUT_S):
                await _drive(client, await self._route.connect(host, port))
        with suppress(ValueError, x509.InvalidVersion):
            seen.chain = client.get_peer_cert_chain(as_cryptography=True) or []
        return seen


async def _drive(client: SSL.Connection, duplex: Duplex) -> None:
    try:
        while True:
            with suppress(SSL.WantReadError):
                return client.do_handshake()
            with suppress(SSL.WantReadError):
                await duplex.write(client.bio_read(64 * 1024))
            if not (data := await duplex.read()):
                return
            client.bio_write(data)
    finally:
        duplex.close()


def _issuer_urls(certificate: x509.Certificate) -> list[str]:
    try:
        places = certificate.extensions.get_extension_for_class(x509.AuthorityInformationAccess).value
    except (ValueError, x509.ExtensionNotFound, x509.DuplicateExtension, x509.UnsupportedGeneralNameType):
        return []
    issuers = (each for each in places if each.access_method == AuthorityInformationAccessOID.CA_ISSUERS)
    return [url for each in issuers if (url := str(each.access_location.value)).startswith("http://")]


def _certificates_in(data: bytes) -> list[x509.Certificate]:
    def load_one(data: bytes) -> list[x509.Certificate]:
        return [x509.load_der_x509_certificate(data)]

    for load in load_one, x509.load_pem_x509_certificates, pkcs7.load_der_pkcs7_certificates:
        with suppress(ValueError, UnsupportedAlgorithm, x509.InvalidVersion):
            return load(data)
    return []


def _distrust(host: str, cause: str) -> FetchError:
    message = (
        f"The certificate of {host} is not trusted: {cause.rstrip('.')}. "
        "Nothing was sent to it. If it is from a private authority, name that with --origin-ca."
    )
    return FetchError(FailureKind.TLS_CERTIFICATE_ERROR, message, sent=False)
