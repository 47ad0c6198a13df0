"""Small fonts, made on the spot."""

import io
import string

from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen


def font_of(characters, width, features=""):
    """A TrueType font whose glyphs are boxes of this width, in thousandths of an em. They are named like `u41`."""
    names = {ord(char): f"u{ord(char):x}" for char in characters}
    glyphs = {}
    for index, name in enumerate([".notdef", *names.values()]):
        pen = TTGlyphPen(None)
        pen.moveTo((0, 0))
        for point in (0, 300 + index), (width, 700), (width, 0):
            pen.lineTo(point)
        pen.closePath()
        glyphs[name] = pen.glyph()
    builder = FontBuilder(1000, isTTF=True)
    builder.setupGlyphOrder(list(glyphs))
    builder.setupCharacterMap(names)
    builder.setupGlyf(glyphs)
    builder.setupHorizontalMetrics(dict.fromkeys(glyphs, (width, 0)))
    builder.setupHorizontalHeader(ascent=800, descent=-200)
    builder.setupNameTable({"familyName": "Test", "styleName": "Regular"})
    builder.setupOS2()
    builder.setupPost()
    if features:
        builder.addOpenTypeFeatures(features)
    builder.save(file := io.BytesIO())
    return file.getvalue()


ICONS = "".join(map(chr, range(0xE000, 0xE100)))
TEXT_FONT = font_of(string.ascii_letters, 550)
ICON_FONT = font_of(ICONS, 1000)
