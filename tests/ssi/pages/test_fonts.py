import io
import string

import pytest
from fontTools.ttLib import TTFont

from ssi.pages.fonts import icons_from, is_for_text
from tests.support.fonts import ICON_FONT, ICONS, TEXT_FONT, font_of


@pytest.mark.parametrize(
    ("font", "is_text"),
    [
        (TEXT_FONT, True),
        (font_of("".join(map(chr, range(0x4E00, 0x5000))), 1000), True),
        (ICON_FONT, False),
        (font_of(string.ascii_letters, 1000), False),
        (TEXT_FONT[:200], False),
    ],
    ids=["latin", "chinese", "icons", "icons in the places of letters", "damaged"],
)
def test_only_a_font_of_letters_is_taken_for_text(font, is_text):
    assert is_for_text(font) is is_text


def test_of_icons_that_are_spelled_out_only_those_in_the_page_are_kept():
    ligatures = "feature liga { sub u61 u62 by ue001; sub u62 u61 by ue002; sub u61 u63 by ue003; } liga;"

    font = TTFont(io.BytesIO(icons_from(font_of("abc" + ICONS, 1000, ligatures), "ab")))

    (table,) = font["GSUB"].table.LookupList.Lookup[0].SubTable
    assert len(font.getGlyphOrder()) == 4 and sum(map(len, table.ligatures.values())) == 1


def test_a_font_with_nothing_to_show_is_left_out():
    assert icons_from(TEXT_FONT, "Next") is None and icons_from(ICON_FONT, "Next") is None
