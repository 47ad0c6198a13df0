"""A Web site on loopback that a test scripts, and that records what it is asked."""

import datetime
import ssl
import threading
from contextlib import suppress
from dataclasses import dataclass
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

HTML = {"Content-Type": "text/html; charset=utf-8"}


class Authority:
    """Signs a certificate for whatever name a client asks for."""

    def __init__(self, folder):
        self._folder, self._key = folder, ec.generate_private_key(ec.SECP256R1())
        self._contexts, self._lock = {}, threading.Lock()
        self.file = folder / "origin-ca.pem"
        usage = x509.KeyUsage(False, False, False, False, False, True, True, False, False)
        identifier = x509.SubjectKeyIdentifier.from_public_key(self._key.public_key())
        self.file.write_bytes(self._sign("tests", x509.BasicConstraints(True, None), usage, identifier))

    def server_context(self, protocols=()):
        context = self._context_for("localhost", protocols)
        context.sni_callback = lambda tls, name, _: setattr(
            tls, "context", self._context_for(name or "localhost", protocols)
        )
        return context

    def _context_for(self, name, protocols):
        with self._lock:
            if (name, protocols) not in self._contexts:
                issuer = x509.AuthorityKeyIdentifier.from_issuer_public_key(self._key.public_key())
                pem = self._sign(name, x509.SubjectAlternativeName([x509.DNSName(name)]), issuer)
                formats = (
                    serialization.Encoding.PEM,
                    serialization.PrivateFormat.PKCS8,
                    serialization.NoEncryption(),
                )
                file = self._folder / f"{name}.pem"
                file.write_bytes(self._key.private_bytes(*formats) + pem)
                self._contexts[name, protocols] = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
                self._contexts[name, protocols].load_cert_chain(file)
                self._contexts[name, protocols].set_alpn_protocols(protocols)
            return self._contexts[name, protocols]

    def _sign(self, subject, *extensions):
        names = (
            x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, each)]) for each in ("tests", subject)
        )
        now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
        builder = x509.CertificateBuilder(
            *names, self._key.public_key(), x509.random_serial_number(), now - day, now + day
        )
        for extension in extensions:
            builder = builder.add_extension(extension, isinstance(extension, x509.BasicConstraints))
        return builder.sign(self._key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM)


@dataclass
class Asked:
    method: str
    target: str
    headers: Message
    body: bytes
    handler: BaseHTTPRequestHandler
    """A route that returns None has written its own reply to `handler.wfile`, and the connection is closed."""

    @property
    def path(self):
        return self.target.partition("?")[0]


class Origin:
    """It answers for every name: `url("/a", host="other.test")` is another site on the same server."""

    protocols = ()

    def __init__(self, authority=None, port=0):
        self.scheme = "https" if authority else "http"
        self.asked = []
        self.routes = {}
        self.fallback = lambda asked: (404, HTML, b"<title>Not found</title>")
        self._server = _Server(("127.0.0.1", port), _Handler)
        self._server.origin = self
        self._server.tls = authority and authority.server_context(self.protocols)
        self.port = self._server.server_port
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()

    def url(self, target="/", host="site.test"):
        return f"{self.scheme}://{host}:{self.port}{target}"

    def serve(self, path, body=b"", headers=HTML, status=200):
        """`body` may be a function from the request to (status, headers, body), and that body an iterator."""
        self.routes[path] = body if callable(body) else lambda asked: (status, headers, body)
        return self.url(path)

    def answer(self, asked):
        self.asked.append(asked)
        return self.routes.get(asked.path, self.fallback)(asked)

    def requests(self, path, method=None):
        return [each for each in self.asked if each.path == path and method in (None, each.method)]

    def close(self):
        self._server.shutdown()
        self._server.server_close()
        self._server.is_closed = True


class _Server(ThreadingHTTPServer):
    request_queue_size = 256
    is_closed = False

    def finish_request(self, request, address):
        with (
            suppress(OSError),
            self.tls.wrap_socket(request, server_side=True) if self.tls else request as sock,
        ):
            if self.tls and sock.selected_alpn_protocol() == "h2":
                self.origin.converse(sock)
            else:
                super().finish_request(sock, address)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def __getattr__(self, name):
        if name.startswith("do_"):
            return self._answer
        raise AttributeError(name)

    def log_message(self, *_):
        pass

    def _read_body(self):
        if not self.headers["Transfer-Encoding"]:
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        body = bytearray()
        while size := int(self.rfile.readline(), 16):
            body += self.rfile.read(size + 2)[:-2]
        self.rfile.readline()
        return bytes(body)

    def _answer(self):
        origin, reply = self.server.origin, None
        if not self.server.is_closed:
            asked = Asked(self.command, self.requestline.split(" ")[1], self.headers, self._read_body(), self)
            reply = origin.answer(asked)
        if reply is None:
            self.close_connection = True
            return
        status, headers, body = reply
        body = body.encode() if isinstance(body, str) else body
        self.send_response(status)
        for name, value in headers.items() if isinstance(headers, dict) else headers:
            self.send_header(name, value)
        if not isinstance(body, bytes):
            self.send_header("Transfer-Encoding", "chunked")
        elif status not in (204, 304):
            self.send_header("Content-Length", len(body))
        self.end_headers()
        if self.command == "HEAD":
            return
        if isinstance(body, bytes):
            self.wfile.write(body)
            return
        for chunk in body:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))
        self.wfile.write(b"0\r\n\r\n")
