"""Addresses as users type them, and the fields with which one is asked for when no browser has."""

from csi.errors import UserError
from hypertext.urls import Base
from wire_protocol.http import Headers

NAVIGATION = Headers(
    [
        ("user-agent", "Mozilla/5.0 (compatible; artour)"),
        ("accept", "text/html,application/xhtml+xml,application/xml;q=0.9,image/avif,image/webp,*/*;q=0.8"),
        ("upgrade-insecure-requests", "1"),
        ("accept-encoding", "gzip, deflate, br, zstd"),
    ]
)


def web_url(text: str) -> str:
    """Spelled as a browser would send it."""
    text = text.strip()
    url = Base("https://invalid").resolve(text if "://" in text else f"https://{text}") if text else None
    if not url:
        raise UserError(f"{text!r} is not a Web address. Write it like https://example.org/page.")
    return url
