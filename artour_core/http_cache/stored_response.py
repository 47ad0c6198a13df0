"""A response that is stored on the wired side until a device collects it."""

from typing import Any

import msgspec
from msgspec import Struct

from artour_core.http_cache import rules
from artour_core.http_cache.responses import storable_fields
from wire_protocol.http import Headers, Request
from wire_protocol.messages import cookie_digest

_TELLS_WHOSE = ("sec-fetch-site", "referer", "origin", "cache-control")


class StoredResponse(Struct, array_like=True, tag="piece"):
    """A response that an errand or a job has fetched, and the name of its body in the SSI's store."""

    url: str
    status: int
    headers: Headers
    name: bytes
    size: int
    asked: Headers
    """Enough of the request to tell whose the response is, with no cookie's value."""
    variant: bytes
    cookie_digest: bytes
    is_embed: bool

    @classmethod
    def of(
        cls, request: Request, status: int, headers: Headers, name: bytes, size: int, is_embed: bool
    ) -> "StoredResponse":
        asked = Headers(pair for pair in request.headers if pair[0].lower() in _TELLS_WHOSE)
        if request.headers.has_credentials or request.connection_sign_in or "set-cookie" in headers:
            asked = asked.plus(("cookie", "?"))
        stored = storable_fields(headers).with_value("Content-Length", str(size))
        variant, digest = rules.variant_of(request.headers, headers), cookie_digest(request.headers)
        return cls(request.url, status, stored, name, size, asked, variant, digest, is_embed)


def pack(value: object) -> bytes:
    """Encodes as msgpack a value that may hold header fields."""
    return msgspec.msgpack.encode(value, enc_hook=lambda headers: headers.fields)


def unpack(packed: bytes, kind: Any) -> Any:
    return msgspec.msgpack.decode(packed, type=kind, dec_hook=lambda _, fields: Headers(map(tuple, fields)))
