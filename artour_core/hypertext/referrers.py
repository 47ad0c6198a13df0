"""How much of a page's address a request may tell (the Referrer Policy standard)."""

from collections.abc import Iterable

from wire_protocol.http import origin_of

DEFAULT_POLICY = "strict-origin-when-cross-origin"
_MAX_REFERRER_CHARS = 4096
# What each policy tells to the page's own origin, to another, and to plain http from https.
_TOLD = {
    "no-referrer": ("", "", ""),
    "same-origin": ("url", "", ""),
    "origin": ("origin", "origin", "origin"),
    "strict-origin": ("origin", "origin", ""),
    "origin-when-cross-origin": ("url", "origin", "origin"),
    DEFAULT_POLICY: ("url", "origin", ""),
    "no-referrer-when-downgrade": ("url", "url", ""),
    "unsafe-url": ("url", "url", "url"),
}
_OLD_NAMES = {
    "never": "no-referrer",
    "none": "no-referrer",
    "always": "unsafe-url",
    "origin-when-crossorigin": "origin-when-cross-origin",
    "default": DEFAULT_POLICY,
}


def policy_among(names: Iterable[str]) -> str:
    """The last of these that is known, or "" if none is."""
    return next((name for name in reversed(list(names)) if name in _TOLD), "")


def policy_by_any_name(content: str) -> str:
    """Also takes the names of the standard's first draft, as `<meta name=referrer>` does."""
    name = content.lower()
    return policy_among([_OLD_NAMES.get(name, name)])


def referrer_for(url: str, source_url: str, policy: str) -> str:
    """The Referer of a request for `url` that the document at `source_url` makes. Empty if it has none."""
    origin = origin_of(source_url)
    is_downgrade = origin.startswith("https:") and not url.startswith("https:")
    told = _TOLD[policy or DEFAULT_POLICY][0 if origin_of(url) == origin else 2 if is_downgrade else 1]
    if told == "url" and len(source_url) <= _MAX_REFERRER_CHARS:
        return source_url
    return told and f"{origin}/"
