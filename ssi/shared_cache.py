"""The cache that all devices share."""

from artour_core.http_cache import rules
from artour_core.http_cache.cache import Cache
from artour_core.http_cache.responses import Saved
from wire_protocol.http import Request, Response
from wire_protocol.messages import Images

_UNDERSTOOD = frozenset({200, 203, 204, 300, 301, 302, 307, 308, 404, 410})


class SharedCache(Cache):
    label = "artour-ssi"
    is_shared = True

    def may_store(self, request: Request, response: Response) -> bool:
        headers = response.headers
        control = rules.directives(headers)
        is_useful = bool({"max-age", "s-maxage"} & control.keys() or "expires" in headers) or bool(
            rules.validators(headers).fields
        )
        return (
            super().may_store(request, response)
            and response.status in _UNDERSTOOD
            and is_useful
            and "*" not in headers.tokens("vary")
            and not rules.is_personal(request.headers, headers)
        )

    def match(self, request: Request, images: Images = "original") -> Saved | None:
        saved = super().match(request, images)
        # What an anonymous request got may not be what this one would.
        if saved and request.headers.has_credentials and "public" not in rules.directives(saved.headers):
            return None
        return saved
