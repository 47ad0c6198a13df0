"""Addresses and sites as users type them."""

from artour_core.browsing.sites import site_of
from artour_core.hypertext.urls import typed_url
from csi.errors import UserError
from csi.settings import OWN_HOST, is_own_host
from wire_protocol.http import host_of


def web_url(text: str) -> str:
    """An address as a user types it, spelled as a browser would send it."""
    text = text.strip()
    if not (url := typed_url(text)):
        raise UserError(f"{text[:200]!r} is not a Web address. Write it like https://example.org/page.")
    if is_own_host(host_of(url)):
        raise UserError(f"{OWN_HOST} is artour itself, and is always there.")
    return url


def site_named(text: str) -> str:
    if not typed_url(text := text.strip()):
        raise UserError(f"{text[:200]!r} is not a site's name or a Web address. Write it like example.org.")
    return site_of(web_url(text))
