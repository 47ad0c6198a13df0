"""The cache that all devices share."""

from artour_core.http_cache import rules
from artour_core.http_cache.cache import Cache
from artour_core.http_cache.responses import Saved
from wire_protocol.http import Request, Response, split_url
from wire_protocol.messages import Images

_UNDERSTOOD = frozenset({200, 203, 204, 300, 301, 302, 307, 308, 404, 410})
# Any other field may be a credential, whatever its name.
_SENT_BY_EVERY_BROWSER = frozenset(
    {"accept", "accept-encoding", "accept-language", "user-agent", "referer", "origin", "priority"}
    | {"cache-control", "pragma", "if-none-match", "if-modified-since", "range", "if-range"}
    | {"upgrade-insecure-requests", "dnt", "sec-gpc", "save-data", "purpose", "sec-purpose"}
    | {"sec-fetch-site", "sec-fetch-mode", "sec-fetch-dest", "sec-fetch-user", "sec-fetch-storage-access"}
    | {"sec-ch-ua", "sec-ch-ua-mobile", "sec-ch-ua-platform"}
)


class SharedCache(Cache):
    """Keeps the replies that a site has given to an anonymous request, and has said may be used again."""

    label = "artour-ssi"
    is_shared = True

    def may_store(self, request: Request, response: Response) -> bool:
        headers = response.headers
        return (
            _is_anonymous(request)
            and super().may_store(request, response)
            and response.status in _UNDERSTOOD
            and rules.has_explicit_lifetime(headers)
            and "private" not in rules.directives(headers)
            and "set-cookie" not in headers
        )

    def match(self, request: Request, images: Images = "original") -> Saved | None:
        return super().match(request, images) if _is_anonymous(request) else None


def _is_anonymous(request: Request) -> bool:
    return (
        all(name.lower() in _SENT_BY_EVERY_BROWSER for name, _ in request.headers)
        and not request.connection_sign_in
        and request.body is None
        and "@" not in split_url(request.url)[1]
    )
