"""Tells fonts of text from fonts of icons, and cuts the latter down to the icons that a page shows."""

import io
import logging
import statistics
import unicodedata
from collections.abc import Iterator
from functools import cache

from fontTools import subset
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from fontTools.ttLib import TTFont

# It warns of each oddity in a stranger's font.
logging.getLogger("fontTools").setLevel(logging.CRITICAL)

MAX_FONT_BYTES = 8 * 2**20
# Letters are narrower than this, in ems. Icons that stand in the places of letters are about square.
_MAX_LETTER_WIDTH = 0.8
# Only Chinese, Japanese and Korean have so many square letters.
_MANY_LETTERS = 300
_MAX_PRIVATE_SHARE = 0.25


def is_for_text(data: bytes) -> bool:
    """Whether a reader loses only a style of lettering without it. False for a file that cannot be read."""
    try:
        return _is_for_text(TTFont(io.BytesIO(data), lazy=True))
    except Exception:
        # fontTools raises nearly every kind of error on a damaged file.
        return False


@cache
def letterless_font() -> bytes:
    """A WOFF2 font with the usual proportions and nothing to write in, so the browser uses a font of its own.

    Given anything that is not a font, the browser would go on to ask for the same one in each other format.
    """
    names = [".notdef", "separator"]
    builder = FontBuilder(1000)
    builder.setupGlyphOrder(names)
    builder.setupCharacterMap({ord("\N{INVISIBLE SEPARATOR}"): "separator"})
    # Browsers refuse a font that has no outline at all.
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    pen.lineTo((0, 1))
    pen.lineTo((1, 0))
    pen.closePath()
    builder.setupGlyf({".notdef": pen.glyph(), "separator": TTGlyphPen(None).glyph()})
    builder.setupHorizontalMetrics({".notdef": (556, 0), "separator": (0, 0)})
    builder.setupHorizontalHeader(ascent=930, descent=-240)
    builder.setupNameTable({"familyName": "None", "styleName": "Regular"}, mac=False)
    builder.setupOS2(usWinAscent=930, usWinDescent=240, sxHeight=520, sCapHeight=715)
    builder.setupPost(keepGlyphNames=False, underlinePosition=-100, underlineThickness=70)
    builder.updateHead(created=0, modified=0)
    builder.font.flavor, builder.font.recalcTimestamp = "woff2", False
    builder.save(file := io.BytesIO())
    return file.getvalue()


def icons_from(data: bytes, text: str) -> bytes | None:
    """A WOFF2 font with only what `text` needs. None if it needs nothing, or the font is for text or is damaged."""
    try:
        font = TTFont(io.BytesIO(data), lazy=True, recalcTimestamp=False, recalcBBoxes=False)
        glyphs = font.getBestCmap()
        if _is_for_text(font) or not any(ord(char) in glyphs for char in text.replace(" ", "")):
            return None
        # Left to itself, the subsetter would keep every ligature that these letters can spell.
        options = subset.Options(layout_closure=False, hinting=False, name_IDs=[], layout_features=["*"])
        subsetter = subset.Subsetter(options)
        words = {tuple(glyphs.get(ord(char)) for char in word) for word in text.split()}
        subsetter.populate(text=text, glyphs=[glyph for parts, glyph in _ligatures(font) if parts in words])
        subsetter.subset(font)
        font.flavor = "woff2"
        font.save(file := io.BytesIO())
    except Exception:
        return None
    return file.getvalue()


def _is_for_text(font: TTFont) -> bool:
    glyphs = font.getBestCmap()
    categories = {name: unicodedata.category(chr(code)) for code, name in glyphs.items()}
    letters = [name for name, category in categories.items() if category.startswith("L")]
    private = sum(unicodedata.category(chr(code)) == "Co" for code in glyphs)
    if not letters or private > _MAX_PRIVATE_SHARE * len(glyphs):
        return False
    width = statistics.median(font["hmtx"][name][0] for name in letters) / font["head"].unitsPerEm
    return len(letters) > _MANY_LETTERS or bool(0 < width < _MAX_LETTER_WIDTH)


def _ligatures(font: TTFont) -> Iterator[tuple[tuple[str, ...], str]]:
    """Each run of glyphs that the font draws as one, with that one."""
    lookups = font["GSUB"].table.LookupList if "GSUB" in font else None
    for lookup in lookups.Lookup if lookups else ():
        for table in lookup.SubTable:
            for first, ligatures in getattr(getattr(table, "ExtSubTable", table), "ligatures", {}).items():
                yield from (((first, *each.Component), each.LigGlyph) for each in ligatures)
