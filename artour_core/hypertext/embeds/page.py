"""One page, and the embeds that it and its stylesheets and modules name."""

import math
import re
import threading
import time
from collections.abc import Iterator

import webencodings

from artour_core.hypertext.css.cascade import Cascade, Place, Source
from artour_core.hypertext.css.media import media_holds
from artour_core.hypertext.css.sheet import parse_sheet
from artour_core.hypertext.document import charset_of, encoding_named, parse
from artour_core.hypertext.dom import Element
from artour_core.hypertext.embeds import elements
from artour_core.hypertext.embeds.embed import MAX_EMBEDS, Embed, Kind, embed_for, merge
from artour_core.hypertext.embeds.modules import ImportMap, imports_of
from artour_core.hypertext.embeds.styles import StyleEmbeds
from artour_core.hypertext.links import base_of
from artour_core.hypertext.title import title_in
from artour_core.hypertext.urls import Base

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

    def __init__(self, body: bytes, content_type: str, url: str) -> None:
        self._document = parse(body[:MAX_READ_BYTES], content_type)
        self._document.remove("template")
        self.title = title_in(self._document)
        self._base = base_of(self._document, url)
        self._has_scripts = self._document.select_one("script") is not None
        self._lock = threading.Lock()
        self._cascade = Cascade(self._document, self._base.url)
        self._import_map = ImportMap()
        self._places_by_url: dict[str, Place] = {}
        self._known_eager: set[str] = set()

    def embeds(self, pixel_ratio: float = 1) -> list[Embed]:
        """What the page itself names, in document order."""
        with self._lock:
            self._cascade.sources.clear()
            self._cascade.restart(pixel_ratio)
            found = self._document.select(elements.SELECTOR)[: 10 * MAX_EMBEDS]
            inline_sheets = self._note_sheets_and_maps(found)
            styles = StyleEmbeds(self._cascade, has_scripts=self._has_scripts)
            self._known_eager = set(styles.eager)
            embeds = merge(self._embeds_in(found, inline_sheets, styles))
            return merge([*embeds, *elements.icon([e for e in found if e.tag == "link"], self._base)])

    def embeds_of(self, embed: Embed, body: bytes, content_type: str) -> list[Embed]:
        """What one of the page's stylesheets or scripts pulls in.

        A sheet can also bring into use a font or image that an earlier one named. That file is then
        listed again here, as eager.
        """
        body = body[:MAX_READ_BYTES]
        if embed.kind is Kind.SCRIPT:
            script = body.decode(errors="replace")
            return merge(imports_of(script, Base(embed.url), self._import_map, eager=embed.eager))
        if embed.kind is not Kind.STYLE:
            return []
        rule = _CHARSET_RULE.match(body)
        charset = charset_of(content_type) or (rule and encoding_named(rule[1].decode()))
        text, encoding = webencodings.decode(body, charset or self._base.charset)
        sheet = parse_sheet(text)
        with self._lock:
            place = self._places_by_url.get(embed.url, Place((math.inf,), embed.eager))
            source = Source(sheet, Base(embed.url, encoding.name), place)
            self._cascade.sources.append(source)
            self._cascade.restart(self._cascade.pixel_ratio)
            styles = StyleEmbeds(self._cascade, has_scripts=self._has_scripts)
            newly_eager = [file for url, file in styles.eager.items() if url not in self._known_eager]
            self._known_eager.update(styles.eager)
            imports = self._imports(source, blocking=embed.blocking, eager=embed.eager)
            return merge([*imports, *styles.named_by(source), *newly_eager])

    def _note_sheets_and_maps(self, found: list[Element]) -> dict[Element, Source]:
        inline_sheets = {}
        for index, element in enumerate(found):
            if element.tag == "script" and elements.keyword(element, "type") == "importmap":
                self._import_map.add(element.text, self._base)
            elif element.tag == "style" and elements.keyword(element, "type") in ("", "text/css"):
                applies = elements.sheet_applies(element, self._cascade.pixel_ratio)
                source = Source(parse_sheet(element.text), self._base, Place((index, math.inf), applies))
                inline_sheets[element] = source
                self._cascade.sources.append(source)
            elif element.tag == "link" and "stylesheet" in elements.keyword(element, "rel"):
                enabled = element.attr("disabled") is None
                applies = enabled and elements.sheet_applies(element, self._cascade.pixel_ratio)
                if url := self._base.resolve(element.attr("href") or ""):
                    self._places_by_url[url] = Place((index, math.inf), applies)
        return inline_sheets

    def _embeds_in(
        self, found: list[Element], inline_sheets: dict[Element, Source], styles: StyleEmbeds
    ) -> Iterator[Embed]:
        deadline_s = time.thread_time() + _ELEMENTS_CPU_S
        for element in found:
            if time.thread_time() > deadline_s:
                return
            yield from elements.named_by(element, self._base, self._cascade.pixel_ratio)
            if source := inline_sheets.get(element):
                yield from self._imports(source, blocking=True, eager=True)
                yield from styles.named_by(source)
            if element.tag == "script" and element.attr("src") is None:
                is_module = elements.keyword(element, "type") == "module"
                if is_module or not elements.keyword(element, "type"):
                    yield from imports_of(element.text, self._base, self._import_map, eager=is_module)
            yield from styles.in_attribute(element.attr("style") or "")

    def _imports(self, source: Source, *, blocking: bool, eager: bool) -> Iterator[Embed]:
        importer = source.place
        for index, rule in enumerate(source.sheet.imports[:MAX_EMBEDS]):
            applies = importer.applies and media_holds(rule.media, self._cascade.pixel_ratio)
            # An import comes ahead of its importer's own rules.
            place = Place(
                (*importer.position[:-1], index, math.inf), applies, importer.layered or rule.layered
            )
            blocks = blocking and applies
            for embed in embed_for(source.base, [rule.reference], Kind.STYLE, blocking=blocks, eager=eager):
                self._places_by_url.setdefault(embed.url, place)
                yield embed
