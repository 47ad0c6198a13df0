"""Which of the files that a page names a browser asks for, and at which address."""

import re
from collections.abc import Iterable
from dataclasses import replace

from artour_core.hypertext.content_security import Policy, policies_in
from artour_core.hypertext.embeds.embed import Embed, Kind
from wire_protocol.http import Headers, host_of

_DIRECTIVES = {
    "style": "style-src-elem",
    "script": "script-src-elem",
    "font": "font-src",
    "image": "img-src",
    "iframe": "frame-src",
    "empty": "connect-src",
    "audio": "media-src",
    "video": "media-src",
    "track": "media-src",
}
_UPGRADED_KINDS = ("image", "audio", "video")
_ADDRESS = re.compile(r"[\d.]+|.*:.*")


def admitted(embeds: Iterable[Embed], page_url: str, page_headers: Headers) -> list[Embed]:
    """Without those that a policy or the rules on mixed content forbid, and moved to https where that is due."""
    from_header = policies_in(page_headers.get("content-security-policy"))
    passed = (_admit(each, page_url, from_header + policies_in(each.mention.policies)) for each in embeds)
    return list({embed.url: embed for embed in passed if embed}.values())


def _admit(embed: Embed, page_url: str, policies: tuple[Policy, ...]) -> Embed | None:
    directive = "object-src" if embed.mention.tag in ("object", "embed") else _DIRECTIVES.get(embed.kind)
    if not directive:
        return embed
    is_secure = page_url.startswith("https:")
    if any(policy.upgrades_requests for policy in policies) or (is_secure and _is_upgraded_unasked(embed)):
        embed = _upgraded(embed)
    if is_secure and not embed.url.startswith("https:"):
        return None
    is_allowed = embed.mention.was_seen or all(
        _allows(policy, directive, embed, page_url) for policy in policies
    )
    return embed if is_allowed else None


def _is_upgraded_unasked(embed: Embed) -> bool:
    """Mixed Content, section 4.1."""
    is_plain = embed.url.startswith("http:") and embed.kind in _UPGRADED_KINDS
    return is_plain and embed.mention.tag != "picture" and not _ADDRESS.fullmatch(host_of(embed.url))


def _upgraded(embed: Embed) -> Embed:
    url, *others = (re.sub("^http:", "https:", each) for each in (embed.url, *embed.stands_for))
    return replace(embed, url=url, stands_for=tuple(others))


def _allows(policy: Policy, directive: str, embed: Embed, page_url: str) -> bool:
    mention = embed.mention
    if mention.inline and not policy.may_allow_inline(mention.inline, mention.nonce):
        return False
    if embed.kind is Kind.SCRIPT and not policy.runs_scripts:
        return False
    # A script hands its nonce on to what it imports, and a style does not.
    has_keys = embed.kind is Kind.SCRIPT or (embed.kind is Kind.STYLE and mention.tag == "link")
    if has_keys and policy.allows_by_key(directive, mention.nonce, mention.integrity):
        return True
    return policy.allows_url(directive, embed.url, page_url, is_redirected=bool(mention.earlier))
