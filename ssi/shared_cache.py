"""The cache that all devices share."""

from artour_core.http_cache import rules
from artour_core.http_cache.cache import Cache
from artour_core.http_cache.responses import Saved
from wire_protocol.http import Request, Response
from wire_protocol.messages import Images

_UNDERSTOOD = frozenset({200, 203, 204, 300, 301, 302, 307, 308, 404, 410})


class SharedCache(Cache):
    """Keeps the replies that a site has given to an anonymous request, and has said may be used again."""

    label = "artour-ssi"
    is_shared = True

    def may_store(self, request: Request, response: Response) -> bool:
        headers = response.headers
        return (
            rules.is_anonymous(request)
            and super().may_store(request, response)
            and response.status in _UNDERSTOOD
            and rules.has_explicit_lifetime(headers)
            and "private" not in rules.directives(headers)
            and "set-cookie" not in headers
        )

    def match(self, request: Request, images: Images = "original") -> Saved | None:
        return super().match(request, images) if rules.is_anonymous(request) else None
