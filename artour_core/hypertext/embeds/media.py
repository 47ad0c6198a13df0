"""What a page offers to play or to open in place. It is drawn without these, so only a package brings them."""

import html
import re
from collections.abc import Iterator
from dataclasses import replace

from artour_core.hypertext.document import media_type_of, parse
from artour_core.hypertext.dom import Document, Element
from artour_core.hypertext.embeds.embed import Embed, Kind, embed_for
from artour_core.hypertext.embeds.on_demand import MARKS, on_demand_in
from artour_core.hypertext.embeds.page import Page
from artour_core.hypertext.links import base_of
from artour_core.hypertext.mentions import Mention
from artour_core.hypertext.urls import Base
from wire_protocol.http import Headers

_STREAM_TYPES = ("mpegurl", "dash+xml")
_STREAM_ENDINGS = (".m3u8", ".mpd")
_PLAYED_EVERYWHERE = ("mp4", "webm", "mpeg", "mp3", "wav", "x-wav", "aac", "x-m4a", "flac")
_MAX_NESTING = 4
_UTF8 = "text/html; charset=utf-8"
_MARKS = [mark.encode() for mark in ("<audio", "<video", "<object", "<embed", "<iframe", "<template", *MARKS)]
_SOURCE_PARAMETER = "param[value]:is([name=src i], [name=movie i], [name=url i], [name=filename i])"
_SHEET_FIELD = re.compile(r'<([^>]*)>[^,]*\brel\s*=\s*"?stylesheet', re.IGNORECASE)
_SHEET_INSTRUCTION = re.compile(rb"""<\?xml-stylesheet\s[^>]*?\bhref\s*=\s*["']([^"']+)""")
_PROLOG_BYTES = 4096


def is_stream(url: str, content_type: str = "") -> bool:
    """Whether it is only the index of a film or a broadcast that comes in many pieces."""
    is_named_so = url.partition("?")[0].lower().endswith(_STREAM_ENDINGS)
    return is_named_so or media_type_of(content_type).endswith(_STREAM_TYPES)


def media_in(body: bytes, content_type: str, url: str, mention: Mention) -> list[Embed]:
    """Sounds, films, captions, documents, what is loaded on demand, and the files of a template or a `srcdoc`."""
    lowered = body.lower()
    if not any(mark in lowered for mark in _MARKS):
        return []
    # The parser would put a shadow root out of the reach of selectors. This leaves it a template.
    document = parse(body.replace(b"shadowrootmode", b"data-root"), content_type)
    return list(_media_in(document, base_of(document, url).with_mention(mention), 0))


def sheets_outside(body: bytes, headers: Headers, url: str) -> list[Embed]:
    """The stylesheets that no element names: those of a Link field, and of the prolog of XML."""
    references = [each for value in headers.get_all("link") for each in _SHEET_FIELD.findall(value)]
    references += [
        html.unescape(each.decode(errors="replace"))
        for each in _SHEET_INSTRUCTION.findall(body[:_PROLOG_BYTES])
    ]
    return [embed for each in references for embed in embed_for(Base(url), [each], Kind.STYLE, eager=True)]


def _media_in(document: Document, base: Base, nesting: int) -> Iterator[Embed]:
    yield from on_demand_in(document, base)
    for element in document.select("audio, video, track, object, embed, iframe, template"):
        if element.tag in ("audio", "video"):
            yield from embed_for(base, _sources_of(element), Kind(element.tag))
        elif markup := element.inner_html if element.tag == "template" else element.attr("srcdoc"):
            if nesting < _MAX_NESTING:
                yield from _in_markup(markup, base, nesting + 1)
        elif reference := _reference_of(element):
            for embed in embed_for(base, [reference], Kind.TRACK if element.tag == "track" else Kind.FRAME):
                yield replace(embed, mention=embed.mention._replace(tag=element.tag))


def _in_markup(markup: str, outer: Base, nesting: int) -> Iterator[Embed]:
    document = parse(body := markup.encode(errors="replace"), _UTF8)
    base = base_of(document, outer.url).with_mention(outer.mention)
    named = Page(body, _UTF8, outer.url, outer.mention).embeds()
    for embed in (*named, *_media_in(document, base, nesting)):
        # Braces mark a gap that a script fills in.
        if "%7B" not in embed.url and "{" not in embed.url:
            yield embed


def _sources_of(player: Element) -> list[str]:
    """A browser goes on to the next when one fails, so one is enough. The surest to play comes first."""
    if own := _reference_of(player):
        return [own]

    def doubt(source: Element) -> tuple[bool, bool]:
        stated = source.attr("type") or ""
        is_sure = not stated or media_type_of(stated).partition("/")[2] in _PLAYED_EVERYWHERE
        return is_stream(_reference_of(source), stated), not is_sure

    return list(filter(None, map(_reference_of, sorted(player.select("source"), key=doubt))))


def _reference_of(element: Element) -> str:
    """A lazy loader keeps the real address in `data-src`, and an old player in a `<param>`."""
    own = element.attr("data-src") or element.attr("data" if element.tag == "object" else "src")
    parameter = element.select_one(_SOURCE_PARAMETER) if element.tag == "object" else None
    return own or (parameter.attr("value") if parameter is not None else "") or ""
