"""One page, and the embeds that it and its stylesheets and modules name."""

import math
import re
import threading
import time
from collections.abc import Iterator
from functools import reduce

import webencodings

from artour_core.hypertext.css.cascade import Cascade, Place, Source
from artour_core.hypertext.css.sheet import parse_sheet
from artour_core.hypertext.document import charset_of, encoding_named, parse
from artour_core.hypertext.dom import Element
from artour_core.hypertext.embeds import elements
from artour_core.hypertext.embeds.embed import MAX_EMBEDS, Embed, Kind, embed_for, merge
from artour_core.hypertext.embeds.modules import ImportMap, imports_of
from artour_core.hypertext.embeds.styles import StyleEmbeds
from artour_core.hypertext.links import base_of
from artour_core.hypertext.mentions import Mention
from artour_core.hypertext.referrers import DEFAULT_POLICY, policy_among
from artour_core.hypertext.text import text_in
from artour_core.hypertext.title import title_in
from artour_core.hypertext.urls import Base
from wire_protocol.http import Headers

# Of a longer page, stylesheet or script, only the start is read.
MAX_READ_BYTES = 4_000_000
# Ordinary pages take a hundredth of this; elements that are not reached in time are left out.
_ELEMENTS_CPU_S = 1.0
_CHARSET_RULE = re.compile(rb'@charset "([ -~]{1,40}?)";')


class Page:
    """Safe to share between threads.

    Whether a stylesheet's file is needed can depend on the page's other sheets, so a page remembers
    those that it has been shown. It answers best when it is shown every one, in document order.
    """

    def __init__(self, body: bytes, content_type: str, url: str, inherited: Mention | None = None) -> None:
        """`inherited` is what holds in the page that this markup is written inside."""
        self._inherited = inherited or Mention()
        self._document = parse(body[:MAX_READ_BYTES], content_type)
        self._document.remove("template")
        self.title = title_in(self._document)
        self._base = base_of(self._document, url)
        self.mention = reduce(Mention.after, self._document.select("meta")[:MAX_EMBEDS], self._inherited)
        """What holds once the whole page has been read, as for the files that its scripts add."""
        self._has_scripts = self._document.select_one("script") is not None
        self._lock = threading.Lock()
        self._cascade = Cascade(
            self._document, Base(self._base.url, mention=self.mention._replace(inline="style-src-attr"))
        )
        self._import_map = ImportMap()
        self._places_by_url: dict[str, Place] = {}
        self._known_eager: set[str] = set()

    def text_chars(self) -> int | None:
        """How much text it has before its scripts have run. None if it has no scripts."""
        with self._lock:
            return len(text_in(self._document)) if self._has_scripts else None

    def embeds(self, pixel_ratio: float = 1) -> list[Embed]:
        """What the page itself names, in document order."""
        with self._lock:
            self._cascade.sources.clear()
            self._cascade.restart(pixel_ratio)
            found = dict(
                _with_mentions(self._document.select(elements.SELECTOR)[: 10 * MAX_EMBEDS], self._inherited)
            )
            inline_sheets = self._note_sheets_and_maps(found)
            styles = StyleEmbeds(self._cascade, has_scripts=self._has_scripts)
            self._known_eager = set(styles.eager)
            embeds = merge(self._embeds_in(found, inline_sheets, styles))
            links = [element for element in found if element.tag == "link"]
            return merge([*embeds, *elements.icon(links, self._base.with_mention(self.mention))])

    def embeds_of(self, embed: Embed, body: bytes, headers: Headers) -> list[Embed]:
        """What one of the page's stylesheets or scripts pulls in.

        A sheet can also bring into use a font or image that an earlier one named. That file is then
        listed again here, as eager.
        """
        body, stated = body[:MAX_READ_BYTES], policy_among(headers.tokens("referrer-policy"))
        if embed.kind is Kind.SCRIPT:
            script = body.decode(errors="replace")
            base = Base(
                embed.url, mention=embed.mention.through(embed.url, stated or embed.mention.referrer_policy)
            )
            return merge(imports_of(script, base, self._import_map, eager=embed.eager))
        if embed.kind is not Kind.STYLE:
            return []
        rule = _CHARSET_RULE.match(body)
        charset = charset_of(headers.get("content-type")) or (rule and encoding_named(rule[1].decode()))
        text, encoding = webencodings.decode(body, charset or self._base.charset)
        sheet = parse_sheet(text)
        with self._lock:
            place = self._places_by_url.get(embed.url, Place((math.inf,), embed.eager))
            # In Chromium, a sheet's imports inherit the page's referrer policy, and its pictures and fonts do not.
            mention = embed.mention.through(embed.url, stated or DEFAULT_POLICY)
            importing = mention._replace(referrer_policy=stated or self.mention.referrer_policy)
            source = Source(sheet, Base(embed.url, encoding.name, mention), place)
            self._cascade.sources.append(source)
            self._cascade.restart(self._cascade.pixel_ratio)
            styles = StyleEmbeds(self._cascade, has_scripts=self._has_scripts)
            newly_eager = [file for url, file in styles.eager.items() if url not in self._known_eager]
            self._known_eager.update(styles.eager)
            imports = self._imports(source, importing, blocking=embed.blocking, eager=embed.eager)
            return merge([*imports, *styles.named_by(source), *newly_eager])

    def _note_sheets_and_maps(self, found: dict[Element, Mention]) -> dict[Element, Source]:
        inline_sheets = {}
        for index, element in enumerate(found):
            if element.tag == "script" and elements.keyword(element, "type") == "importmap":
                self._import_map.add(element.text, self._base)
            elif element.tag == "style" and elements.keyword(element, "type") in ("", "text/css"):
                applies = elements.sheet_applies(element, self._cascade.pixel_ratio)
                base = self._base.with_mention(found[element].within(element))
                source = Source(parse_sheet(element.text), base, Place((index, math.inf), applies))
                inline_sheets[element] = source
                self._cascade.sources.append(source)
            elif element.tag == "link" and "stylesheet" in elements.keyword(element, "rel"):
                enabled = element.attr("disabled") is None
                applies = enabled and elements.sheet_applies(element, self._cascade.pixel_ratio)
                if url := self._base.resolve(element.attr("href") or ""):
                    self._places_by_url[url] = Place((index, math.inf), applies)
        return inline_sheets

    def _embeds_in(
        self, found: dict[Element, Mention], inline_sheets: dict[Element, Source], styles: StyleEmbeds
    ) -> Iterator[Embed]:
        deadline_s = time.thread_time() + _ELEMENTS_CPU_S
        for element, mention in found.items():
            if time.thread_time() > deadline_s:
                return
            base = self._base.with_mention(mention.by(element))
            yield from elements.named_by(element, base, self._cascade.pixel_ratio)
            if source := inline_sheets.get(element):
                yield from self._imports(source, source.base.mention, blocking=True, eager=True)
                yield from styles.named_by(source)
            if element.tag == "script" and element.attr("src") is None:
                is_module = elements.keyword(element, "type") == "module"
                if is_module or not elements.keyword(element, "type"):
                    base = self._base.with_mention(mention.within(element))
                    yield from imports_of(element.text, base, self._import_map, eager=is_module)
            yield from styles.in_attribute(element.attr("style") or "")

    def _imports(self, source: Source, mention: Mention, *, blocking: bool, eager: bool) -> Iterator[Embed]:
        base = source.base.with_mention(mention)
        for index, rule in enumerate(source.sheet.imports[:MAX_EMBEDS]):
            place = source.place.of_import(index, rule, self._cascade.pixel_ratio)
            blocks = blocking and place.applies
            for embed in embed_for(base, [rule.reference], Kind.STYLE, blocking=blocks, eager=eager):
                self._places_by_url.setdefault(embed.url, place)
                yield embed


def _with_mentions(found: list[Element], mention: Mention) -> Iterator[tuple[Element, Mention]]:
    """A `<meta>` governs only what follows it."""
    for element in found:
        if element.tag == "meta":
            mention = mention.after(element)
        else:
            yield element, mention
