"""TLS interception by mitmproxy, which no other module imports.

Its TLS layer is driven directly, with no master, addons or options. Its HTTP layers are not used, because they
buffer without bound for a browser that has stopped reading.
"""

import datetime
import logging
import time
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from ipaddress import ip_address
from pathlib import Path

from cryptography import x509
from cryptography.hazmat.primitives.asymmetric import ec
from mitmproxy import certs, connection, options
from mitmproxy.proxy import commands, context, events, layer
from mitmproxy.proxy.layers import tls
from OpenSSL import SSL

from csi.costs.browser_traffic import is_browser_host
from csi.proxy.authority import authority_file

log = logging.getLogger(__name__)


class Interceptor:
    """Makes the certificate that the proxy shows for each host, and remembers the recent ones."""

    def __init__(self, folder: Path) -> None:
        pem = authority_file(folder).read_bytes()
        key = certs.load_pem_private_key(pem, None)
        assert isinstance(key, ec.EllipticCurvePrivateKey)
        self._key, self._authority = key, x509.load_pem_x509_certificate(pem)
        self.options = options.Options()
        self._context_for = lru_cache(maxsize=512)(self._make_context)
        self.warn_of_distrust = lru_cache(maxsize=512)(_warn_of_distrust)

    def server_for(self, host: str) -> SSL.Connection:
        # Keyed by day as well, so that a long-running proxy never shows a certificate that has expired.
        server = SSL.Connection(self._context_for(host, datetime.date.today()))
        server.set_accept_state()
        return server

    def _make_context(self, host: str, _: datetime.date) -> SSL.Context:
        try:
            name: x509.GeneralName = x509.IPAddress(ip_address(host))
        except ValueError:
            name = x509.DNSName(host)
        made = SSL.Context(SSL.TLS_SERVER_METHOD)
        made.set_min_proto_version(SSL.TLS1_2_VERSION)
        made.use_certificate(certs.dummy_cert(self._key, self._authority, host, [name]).to_cryptography())
        made.use_privatekey(self._key)
        made.set_alpn_select_callback(
            lambda _, offers: next(
                (p for p in (b"h2", b"http/1.1") if p in offers), SSL.NO_OVERLAPPING_PROTOCOLS
            )
        )
        return made


@dataclass
class _Write(events.Event):
    data: bytes


class _Plaintext(layer.Layer):
    on_data: Callable[[bytes], object]

    def _handle_event(self, event: events.Event) -> layer.CommandGenerator[None]:
        if isinstance(event, _Write):
            yield commands.SendData(self.context.client, event.data)
        elif isinstance(event, events.DataReceived):
            self.on_data(event.data)
        elif isinstance(event, events.ConnectionClosed):
            yield commands.CloseConnection(self.context.client)


class Interception:
    """Decrypts and encrypts one connection's bytes, with no socket of its own."""

    def __init__(
        self,
        interceptor: Interceptor,
        host: str,
        on_plaintext: Callable[[bytes], object],
        on_ciphertext: Callable[[bytes], object],
        on_close: Callable[[], object],
    ) -> None:
        self.was_refused = False
        self._interceptor, self._host = interceptor, host
        self._on_ciphertext, self._on_close = on_ciphertext, on_close
        self._client = connection.Client(
            peername=("", 0),
            sockname=("", 0),
            timestamp_start=time.time(),
            state=connection.ConnectionState.OPEN,
        )
        shared = context.Context(self._client, interceptor.options)
        plaintext = _Plaintext(shared)
        plaintext.on_data = on_plaintext
        self._layer = tls.ClientTLSLayer(shared)
        self._layer.child_layer = plaintext
        self._run(events.Start())

    @property
    def is_http2(self) -> bool:
        return self._client.alpn == b"h2"

    def decrypt(self, data: bytes) -> None:
        self._run(events.DataReceived(self._client, data))

    def encrypt(self, data: bytes) -> None:
        self._run(_Write(data))

    def say_goodbye(self) -> None:
        """mitmproxy never sends close_notify, by which a client tells a whole reply from one that was cut."""
        if self._client.tls_established:
            with suppress(SSL.Error):
                self._layer.tls.shutdown()
            self.encrypt(b"")

    def _run(self, first: events.Event) -> None:
        due = deque([first])
        while due:
            for command in self._layer.handle_event(due.popleft()):
                if isinstance(command, commands.SendData):
                    self._on_ciphertext(command.data)
                elif isinstance(command, commands.CloseConnection):
                    self._on_close()
                elif isinstance(command, commands.StartHook):
                    self._hook(command)
                    due.append(events.HookCompleted(command))

    def _hook(self, hook: commands.StartHook) -> None:
        if isinstance(hook, tls.TlsStartClientHook):
            hook.data.ssl_conn = self._interceptor.server_for(self._client.sni or self._host)
        elif isinstance(hook, tls.TlsFailedClientHook) and "does not trust" in (self._client.error or ""):
            self.was_refused = True
            self._interceptor.warn_of_distrust(self._host)


def _warn_of_distrust(host: str) -> None:
    # A browser's updater runs outside the profile that trusts us, and the user has nothing to put right.
    if is_browser_host(host):
        return
    log.warning(
        "A program does not trust artour's certificate. Install it there, or add the host that it asks for to "
        "`passthrough` in the settings. With --log-details this line names the host.",
        extra={"host": host},
    )
