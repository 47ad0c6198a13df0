"""The images and fonts that a page's stylesheets load."""

import re
from collections.abc import Iterator
from functools import cached_property

from artour_core.hypertext.css.cascade import Cascade, Source
from artour_core.hypertext.css.fonts import faces_in_use
from artour_core.hypertext.css.sheet import IMAGE_PROPERTIES, parse_declarations
from artour_core.hypertext.css.syntax import STRING, unquote
from artour_core.hypertext.embeds.candidates import css_images
from artour_core.hypertext.embeds.embed import Embed, Kind, embed_for
from artour_core.hypertext.urls import Base

# A script can make any rule match. But a sheet with more unmatched files than this is a catalogue
# of flags, icons or typefaces, of which one page uses next to none.
_MAX_UNMATCHED_FILES = 40


class StyleEmbeds:
    """Answers for the cascade as it stands; make another once a sheet has been added."""

    def __init__(self, cascade: Cascade, *, has_scripts: bool) -> None:
        self._cascade = cascade
        self._has_scripts = has_scripts

    @cached_property
    def eager(self) -> dict[str, Embed]:
        """By URL, the files that drawing the page takes."""
        return {embed.url: embed for embed in (*self._drawn_fonts(), *self._drawn_images())}

    def named_by(self, source: Source) -> list[Embed]:
        """The files of one sheet that the page can come to need."""
        possible: list[Embed] = []
        unmatched: list[Embed] = []
        for embed, matched in (*self._fonts(source), *self._images(source)):
            is_possible = matched or embed.url in self.eager
            (possible if is_possible else unmatched).append(self.eager.get(embed.url, embed))
        if self._has_scripts and len({embed.url for embed in unmatched}) <= _MAX_UNMATCHED_FILES:
            return possible + unmatched
        return possible

    def in_attribute(self, style: str) -> Iterator[Embed]:
        for name, value, _ in parse_declarations(style) if _may_load(style) else ():
            for embed in self._in_value(name, value, self._cascade.attribute_base):
                yield self.eager.get(embed.url, embed)

    def _in_value(self, name: str, value: str, base: Base, *, eager: bool = False) -> Iterator[Embed]:
        for references in css_images(value, self._cascade.pixel_ratio):
            yield from embed_for(base, references, Kind.IMAGE, eager=eager, cors=name == "mask-image")

    def _images(self, source: Source) -> Iterator[tuple[Embed, bool]]:
        for name, declarations in source.sheet.declarations.items():
            if name in IMAGE_PROPERTIES or name.startswith("--"):
                for declaration in declarations:
                    if _may_load(declaration.value) and not self._cascade.out_of_time:
                        for embed in self._in_value(name, declaration.value, source.base):
                            yield embed, self._cascade.could_match(declaration.scope)

    def _drawn_images(self) -> Iterator[Embed]:
        cascade = self._cascade
        for name in IMAGE_PROPERTIES:
            if not self._may_hold_image(name):
                continue
            seen = set()
            for box, winner in cascade.winners(name).items():
                if cascade.out_of_time:
                    return
                value = cascade.substitute(winner.value, box[0])
                if (value, winner.base) not in seen and _may_load(value) and cascade.is_rendered(box):
                    seen.add((value, winner.base))
                    yield from self._in_value(name, value, winner.base, eager=True)

    def _may_hold_image(self, name: str) -> bool:
        """Spares working out the cascade for the many properties and pages that name no file."""
        values = self._values_by_property.get(name, "")
        return _may_load(values) or ("var(" in values and self._variables_hold_images)

    @cached_property
    def _variables_hold_images(self) -> bool:
        return any(
            name.startswith("--") and _may_load(text) for name, text in self._values_by_property.items()
        )

    @cached_property
    def _values_by_property(self) -> dict[str, str]:
        values = {
            name: [declaration.value for _, declaration in declarations]
            for name, declarations in self._cascade.style_attributes.items()
        }
        for source in self._cascade.sources:
            for name, text in source.sheet.values.items():
                values.setdefault(name, []).append(text)
        return {name: " ".join(texts) for name, texts in values.items()}

    def _fonts(self, source: Source) -> Iterator[tuple[Embed, bool]]:
        for face in source.sheet.font_faces:
            # Of a typeface that comes in subsets, those for other writing systems are never needed.
            if not self._cascade.out_of_time and face.covered(self._characters):
                is_named = face.family in self._named_families
                for embed in embed_for(source.base, face.references, Kind.FONT, cors=True):
                    yield embed, is_named

    def _drawn_fonts(self) -> Iterator[Embed]:
        sources = sorted(
            (s for s in self._cascade.sources if s.place.applies), key=lambda s: s.place.position
        )
        faces = {face: source.base for source in sources for face in source.sheet.font_faces}
        used = faces_in_use(self._cascade, list(faces)) if faces else set()
        for face, base in faces.items():
            if face in used:
                yield from embed_for(base, face.references, Kind.FONT, eager=True, cors=True)

    @cached_property
    def _named_families(self) -> str:
        """The font families of every rule that can come to apply."""
        values = [
            declaration.value for _, declaration in self._cascade.style_attributes.get("font-family", ())
        ]
        for source in self._cascade.sources:
            declarations = source.sheet.declarations.get("font-family", ())
            values += [d.value for d in declarations if self._cascade.could_match(d.scope)]
        if any("var(" in value for value in values):
            values += [text for name, text in self._values_by_property.items() if name.startswith("--")]
        return " ".join(values).lower()

    @cached_property
    def _characters(self) -> set[str]:
        generated = re.findall(STRING, self._values_by_property.get("content", ""))
        return set(self._cascade.document.text).union(*map(unquote, generated))


def _may_load(value: str) -> bool:
    value = value.lower()
    return "url(" in value or "image-set(" in value
