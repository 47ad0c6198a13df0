"""HTTP requests and responses, as every layer passes them around."""

import re
import string
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable, Iterable, Iterator
from dataclasses import dataclass, field
from email.utils import mktime_tz, parsedate_tz
from functools import lru_cache
from urllib.parse import quote, urlsplit

import ada_url

from wire_protocol.failures import FailureKind

type Field = tuple[str, str]
type Body = AsyncIterator[bytes]

SAFE_METHODS = frozenset({"GET", "HEAD", "OPTIONS", "TRACE"})
REDIRECTS = frozenset({301, 302, 303, 307, 308})
DEFAULT_PORTS = {"http": 80, "https": 443}
MAX_HEAD_BYTES = 256 * 1024
SECRET_FIELD = re.compile(
    r"cookie|auth(orization|entication|\b)|token|jwt|secret|[cx]srf|(api|access)-?key|session", re.IGNORECASE
)

_CREDENTIALS = re.compile("^(https?://)[^/]*@")
_LIST_MEMBER = re.compile(r'(?:[^,"]+|"[^"]*"?)+')
_CHARSET = re.compile(r""";\s*charset\s*=\s*["']?([^\s;"']+)""", re.IGNORECASE)
# RFC 9110 section 7.6.1, with the fields that are meant for a proxy.
_HOP_BY_HOP = (
    "connection",
    "keep-alive",
    "proxy-authenticate",
    "proxy-authentication-info",
    "proxy-authorization",
    "proxy-connection",
    "te",
    "transfer-encoding",
    "upgrade",
)


@lru_cache(maxsize=512)
def parse_content_type(text: str) -> tuple[str, str]:
    """The media type and the charset's label, as browsers read them. Either is empty if there is none.

    Of several types the last counts, and keeps the charset of an earlier mention (Fetch, "extract a MIME type").
    """
    media_type = charset = ""
    for value in _LIST_MEMBER.findall(text):
        named = re.split(r"[\s;(]", value.strip(), maxsplit=1)[0].lower()
        if "/" in named and named != "*/*":
            label = _CHARSET.search(value)
            charset = label[1] if label else charset if named == media_type else ""
            media_type = named
    return media_type, charset


class Headers:
    """Immutable header fields in their order and letter case, as Latin-1 text. Look names up in lower case."""

    __slots__ = ("_by_name", "fields")

    def __init__(self, fields: Iterable[Field] = ()) -> None:
        self.fields = tuple(fields)
        self._by_name: dict[str, list[str]] = {}
        for name, value in self.fields:
            self._by_name.setdefault(name.lower(), []).append(value)

    @classmethod
    def from_bytes(cls, fields: Iterable[tuple[bytes, bytes]]) -> "Headers":
        return cls((name.decode("latin-1"), value.decode("latin-1")) for name, value in fields)

    def to_bytes(self) -> list[tuple[bytes, bytes]]:
        return [(name.encode("latin-1"), value.encode("latin-1")) for name, value in self.fields]

    def __iter__(self) -> Iterator[Field]:
        return iter(self.fields)

    def __contains__(self, name: str) -> bool:
        return name in self._by_name

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Headers) and self.fields == other.fields

    def __repr__(self) -> str:
        return f"Headers({list(self.fields)})"

    def get(self, name: str) -> str:
        """The field's lines joined by commas, or "" if there is none."""
        return ", ".join(self._by_name.get(name, ()))

    def get_all(self, name: str) -> list[str]:
        return list(self._by_name.get(name, ()))

    def tokens(self, name: str) -> list[str]:
        return [token for part in self.get(name).lower().split(",") if (token := part.strip())]

    def without(self, *names: str) -> "Headers":
        if self._by_name.keys().isdisjoint(names):
            return self
        unwanted = set(names)
        return Headers(pair for pair in self.fields if pair[0].lower() not in unwanted)

    def plus(self, *fields: Field) -> "Headers":
        return Headers(self.fields + fields)

    def with_value(self, name: str, value: str) -> "Headers":
        """Gives the field this one value, in the place where it stood. An empty value removes it."""
        key = name.lower()
        if not value:
            return self.without(key)
        if len(self._by_name.get(key, ())) != 1:
            return self.without(key).plus((name, value))
        return Headers((each, value if each.lower() == key else old) for each, old in self.fields)

    def end_to_end(self) -> "Headers":
        return self.without(*_HOP_BY_HOP, *self.tokens("connection"))

    @property
    def media_type(self) -> str:
        return parse_content_type(self.get("content-type"))[0]

    @property
    def content_length(self) -> int | None:
        text = self.get("content-length")
        return int(text) if text.isdecimal() and len(text) < 20 else None

    @property
    def is_attachment(self) -> bool:
        """Whether a browser saves the body as a file, and does not show it (RFC 6266 section 4.2)."""
        return self.get("content-disposition").lower().startswith("attachment")

    @property
    def has_credentials(self) -> bool:
        return any(SECRET_FIELD.search(name) for name in self._by_name)

    @property
    def signs_in_connection(self) -> bool:
        """Whether the origin will take later requests on the same connection for this user's (RFC 4559)."""
        return self.get("authorization").lower().startswith(("ntlm ", "negotiate ", "kerberos "))

    @property
    def is_html(self) -> bool:
        return self.media_type in ("text/html", "application/xhtml+xml") and "content-encoding" not in self


async def body_of(data: bytes = b"") -> AsyncGenerator[bytes]:
    if data:
        yield data


async def close_body(body: Body | None) -> None:
    """Lets go of whatever feeds a body that will not be read to its end."""
    if aclose := getattr(body, "aclose", None):
        await aclose()


class ClosingBody:
    """A body that cleans up once, however it ends. A generator's `finally` never runs if it was never started."""

    def __init__(self, chunks: Body, clean_up: Callable[[], Awaitable[object]]) -> None:
        self._chunks = chunks
        self._clean_up: Callable[[], Awaitable[object]] | None = clean_up

    def __aiter__(self) -> "ClosingBody":
        return self

    async def __anext__(self) -> bytes:
        try:
            return await anext(self._chunks)
        except BaseException:
            await self.aclose()
            raise

    async def aclose(self) -> None:
        clean_up, self._clean_up = self._clean_up, None
        if clean_up:
            try:
                await close_body(self._chunks)
            finally:
                await clean_up()


async def read_body(body: Body, limit: int) -> bytes | None:
    """The whole body, or None as soon as it passes `limit` bytes."""
    whole = bytearray()
    try:
        async for chunk in body:
            whole += chunk
            if len(whole) > limit:
                return None
    finally:
        await close_body(body)
    return bytes(whole)


@dataclass(slots=True)
class Request:
    """`url` is absolute and exactly as sent. `headers` has no Host: that is the URL's authority."""

    method: str
    url: str
    headers: Headers = field(default_factory=Headers)
    body: Body | None = None
    connection_sign_in: str = ""
    """A random name for the browser's connection, once that has signed in as NTLM and Negotiate do.

    Such a request has an origin connection that serves this name alone, and its reply is personal.
    """

    @property
    def connection_name(self) -> str:
        """Empty for any connection. A sign-in with no name, as from a queue or a job, must stay off those too."""
        return self.connection_sign_in or ("unnamed" if self.headers.signs_in_connection else "")


@dataclass(slots=True)
class Response:
    """Whoever holds one reads its body to the end or calls `close_body`."""

    status: int
    headers: Headers = field(default_factory=Headers)
    body: Body = field(default_factory=body_of)


def plain(status: int, text: str, *fields: tuple[str, str]) -> Response:
    body = f"{text}\n".encode()
    about = ("Content-Type", "text/plain; charset=utf-8"), ("Content-Length", str(len(body)))
    safety = ("Cache-Control", "no-store"), ("X-Content-Type-Options", "nosniff")
    return Response(status, Headers([*about, *safety, *fields]), body_of(body))


class FetchError(Exception):
    """No whole response could be had. The message is for the user, and `kind` is for the code."""

    def __init__(
        self, kind: FailureKind, message: str, *, sent: bool = True, answers_http: bool = False
    ) -> None:
        super().__init__(message)
        self.kind = kind
        self.sent = sent
        """False only when it is certain that no byte of the request reached the origin."""
        self.answers_http = answers_http
        """True if the host could not be reached by https, but does answer on port 80."""


def split_url(url: str) -> tuple[str, str, str]:
    """The scheme, the authority and the request target, each untouched."""
    scheme, _, rest = url.partition("://")
    authority = rest.partition("/")[0].partition("?")[0].partition("#")[0]
    target = rest[len(authority) :].partition("#")[0]
    return scheme, authority, target if target.startswith("/") else f"/{target}"


@lru_cache(maxsize=256)
def host_of(url: str) -> str:
    return urlsplit(url).hostname or ""


def port_of(url: str) -> int:
    parts = urlsplit(url)
    return parts.port or DEFAULT_PORTS[parts.scheme]


def origin_of(url: str) -> str:
    """The origin as browsers write it: lower case, with no default port."""
    scheme, authority, _ = split_url(url)
    scheme = scheme.lower()
    return f"{scheme}://{authority.rpartition('@')[2].lower().removesuffix(f':{DEFAULT_PORTS.get(scheme)}')}"


def normal_url(url: str) -> str:
    """The one spelling under which a URL is stored and looked up."""
    return origin_of(url) + split_url(url)[2]


def resolved_url(base: str, reference: str) -> str | None:
    """The URL that a browser requests for a reference (the URL Standard), with no credentials or fragment."""
    try:
        url = ada_url.join_url(base, reference).partition("#")[0]
    except ValueError:
        return None
    # Chromium escapes "|" in a path, which the standard does not.
    path, mark, query = _CREDENTIALS.sub(r"\1", url).partition("?")
    return path.replace("|", "%7C") + mark + query


def location_of(url: str, response: Response) -> str | None:
    """Where a redirect leads, if that is a Web address."""
    location = next(filter(None, response.headers.get_all("location")), "")
    if response.status not in REDIRECTS or not location:
        return None
    # The bytes beyond ASCII are in an encoding that only the site knows, so they go back as they came.
    target = resolved_url(url, quote(location, string.punctuation + " \t", "latin-1"))
    return target if target and target.startswith(("http://", "https://")) else None


def parse_date(text: str) -> float | None:
    try:
        parts = parsedate_tz(text)
        return mktime_tz(parts) if parts else None
    except (ValueError, OverflowError):
        return None
