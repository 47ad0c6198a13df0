"""Numbers as people write them: their digits, their separators, and the words for thousands and millions."""

import re
import unicodedata
from decimal import Decimal
from fractions import Fraction

NUMBER = r"\d{1,3}(?:[ ']\d{3}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,]\d+)*|\.\d+"

# Other languages write a comma before the decimals.
_WITH_DECIMAL_POINT = re.compile(
    r"(en|ja|zh|ko|he|th|hi|ms|tl|fil|ga|cy|mt|sw|ta|te|bn|ur|ar|fa|my|km|ne|si)\b|..-(ch|li|mx|us|pr|do|gt|hn|ni|pa|pe|sv)\b|$"
)
_AS_TYPED = str.maketrans("−–‒‑‐٫٬’º", "-----.,'°", "\u200b\u200e\u200f\u061c\u2066\u2067\u2068\u2069")
_FRACTION = re.compile(
    r"(\d{0,15}) ?([¼-¾⅐-⅞]|(?<![\d/])(?:1/2|[13]/4|[1357]/8)(?= ?(?:m|ft|feet|inch|nm|miles?)\b))"
)
# Each is rewritten as it would be typed. A true minus sign, unlike a dash, may stand apart from its number.
_RESPELLINGS = (
    (re.compile(r"(?i)(?:−|\b(?:minus|negative|moins|минус)|零下|氷点下|マイナス|영하) ?(?=\d)"), "-"),
    (
        re.compile(
            r"(?i)(?<![\d.,])([\d.,]{1,9}[^\d\n,.]{0,20}) (?:below zero|unter null|bajo cero|sous zéro)"
        ),
        r"-\1",
    ),
    (re.compile(r"(?<=\d)·(?=\d)"), "."),
    (re.compile(r"(?<=\d[.,]\d{3})([.,])[-–—]+(?!\d)"), r"\g<1>00"),
    (re.compile(r"(?<=\d)€(\d\d)\b(?![.,]\d)"), r",\1 €"),
    (re.compile(r"(?<=m)[ ·⋅.]?([sh])\^?[-−⁻][1¹](?!\d)"), r"/\1"),
    (re.compile(r"[²³¹]|(?<=[\d ]m)[23](?![\d.,])"), ""),
    # An airfield's report has the wind's direction, speed and gusts in one word.
    (re.compile(r"\b(?:\d{3}|VRB)?(\d\d)G(\d{2,3})(?=KT|MPS)"), r"\1-\2"),
    (re.compile(r"\b(?:\d{3}|VRB)(\d\d)(?=KT|MPS)"), r"\1"),
)
_POWER_WORDS = {
    3: r"thousands?|tausend|tsd|tus[ei]nd?|duizend|mille|mila|mil|тыс\w*|tys|tis|ribu",
    5: "lakhs?",
    6: r"mil+[ijhy]+[oóõãö][nmoe]?\w*|милл?и?он\w*|млн|mn|mio|mill|mln|juta",
    7: "crores?",
    9: r"bil+[ih][oõã]\w*|mil+[ijy]+[aá]+r[dt]?\w*|милл?иард\w*|млрд|bn|mrd|mld",
    12: "trillions?|трлн|tn",
}
_POWER_SIGNS = {"百": 2, "千": 3, "천": 3, "万": 4, "萬": 4, "만": 4, "億": 8, "亿": 8, "억": 8, "兆": 12}
_POWER_LETTERS = {"k": 3, "K": 3, "m": 6, "M": 6, "B": 9}
# The signs also begin the words for kilometre, kilogram and hectopascal.
POWER = (
    rf" ?(?i:{'|'.join(_POWER_WORDS.values())})\b(?:\.(?= ?[€$£₽]| [a-zа-я]))?"
    rf"| ?[{''.join(_POWER_SIGNS)}]{{1,3}}(?![米克帕瓦])| ?k\b(?!/)|[KMB]\b(?!/)"
)
"""A pattern for what multiplies the number before it."""


def has_decimal_comma(language: str) -> bool:
    return not _WITH_DECIMAL_POINT.match(language)


def as_typed(text: str) -> str:
    text = _FRACTION.sub(_in_decimals, text)
    for pattern, replacement in _RESPELLINGS:
        text = pattern.sub(replacement, text)
    return unicodedata.normalize("NFKC", text.translate(_AS_TYPED)).translate(_AS_TYPED)


def power_of(word: str) -> int:
    word = word.strip(" .")
    powers = (power for power, words in _POWER_WORDS.items() if re.fullmatch(words, word, re.IGNORECASE))
    return next(powers, 0) or _POWER_LETTERS.get(word) or sum(_POWER_SIGNS.get(sign, 0) for sign in word)


def value_of(number: str, decimal_comma: bool) -> Decimal | None:
    """None for what is no number, such as a version."""
    is_spaced = bool(re.search("[ ']", number))
    groups, marks = re.split("[.,]", number := re.sub("[ ']", "", number)), re.findall("[.,]", number)
    if len(marks) == 1:
        may_group = not is_spaced and len(groups[1]) == 3 and 0 < len(groups[0]) <= 3 and groups[0][0] != "0"
        has_decimals = not may_group or decimal_comma == (marks[0] == ",")
    else:
        has_decimals = len(set(marks)) > 1
    whole, decimals = (groups[:-1], groups[-1]) if has_decimals else (groups, "0")
    # Lakhs and crores are grouped in twos.
    if len(whole) > 1 and (len(whole[-1]) != 3 or any(len(group) not in (2, 3) for group in whole[1:])):
        return None
    return Decimal(f"{''.join(whole) or 0}.{decimals}")


def _in_decimals(fraction: re.Match[str]) -> str:
    """Never with three decimals, which could be taken for thousands."""
    share = float(Fraction(fraction[2])) if "/" in fraction[2] else unicodedata.numeric(fraction[2])
    decimals = f"{share:.4f}"[1:]
    return (fraction[1] or " 0") + (decimals[:3].rstrip("0") if decimals.endswith("00") else decimals)
