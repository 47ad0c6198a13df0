"""The figure in a watched text, however it is written: $1,299.00, 3,4 m, 1 299 kr or -0.4."""

import re
import unicodedata
from dataclasses import dataclass, replace
from decimal import Decimal
from fractions import Fraction
from itertools import product

from artour_core.jobs.watch.units import KNOWN, converted, unit_named

_MAX_LISTED = 4
_MAX_SEARCHED_CHARS = 100_000
# Other languages write a comma before the decimals.
_WITH_DECIMAL_POINT = re.compile(
    r"(en|ja|zh|ko|he|th|hi|ms|tl|fil|ga|cy|mt|sw|ta|te|bn|ur|ar|fa|my|km|ne|si)\b|..-(ch|li|mx|us|pr|do|gt|hn|ni|pa|pe|sv)\b|$"
)
_AS_TYPED = str.maketrans("−–‒‑‐٫٬’", "-----.,'", "\u200b\u200e\u200f\u061c\u2066\u2067\u2068\u2069")
_FRACTION = re.compile(
    r"(\d{0,15}) ?([¼-¾⅐-⅞]|(?<![\d/])(?:1/2|[13]/4|[1357]/8)(?= ?(?:m|ft|feet|inch|nm)\b))"
)
# Each is rewritten as it would be typed. A true minus sign, unlike a dash, may stand apart from its number.
_RESPELLINGS = (
    (re.compile(r"(?:−|\b[Mm]inus)\s(?=\d)"), "-"),
    (re.compile(r"(?<=\d)·(?=\d)"), "."),
    (re.compile(r"(?<=\d[.,]\d{3})([.,])[-–—]+(?!\d)"), r"\g<1>00"),
    (re.compile(r"[²³¹]|(?<=[\d ]m)[23](?![\d.,])"), ""),
    (re.compile(r"(?<=\d)K(?= [a-z])"), "k"),
    (re.compile(r"(?<=\d)M(?= [a-z])"), " million"),
)
_POWERS = {
    word: power
    for power, words in {
        3: "thousand tausend",
        4: "万 萬",
        5: "lakh lakhs",
        6: "million millions millionen millones milioni miljoen mn mio mln",
        7: "crore crores",
        8: "億 亿",
        9: "billion billions milliard milliards milliarde milliarden bn mrd",
        12: "trillion",
    }.items()
    for word in words.split()
} | {"k": 3}
_POWERS_OF_MONEY = {"K": 3, "m": 6, "M": 6, "B": 9}
_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b\.?"
_DAY = r"(?<![\d.,])\d\d?(?:st|nd|rd|th)?"
_YEAR = r"(?:19|20)\d\d\b(?![.,]?\d)"
_NO_FIGURE = re.compile(
    r"\d{4}-\d\d-\d\d(T[\d:.]+)?|\d\d?:\d\d(:\d\d)?|\b\d\d?([./])\d\d?\3(\d{4}|\d\d)\b(?![.,]?\d)"
    rf"|{_DAY} {_MONTH}(?:,? {_YEAR})?|\b{_MONTH} (?:{_DAY},? )?{_YEAR}"
    r"|(?<![\d.,])\d\d? ?[ap]m\b|\b\d+ (?:second|min|minute|hour|day|week)s? ago"
)
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪฿]|\b(?:USD|EUR|GBP|CHF|NOK|SEK|DKK|AUD|CAD|NZD|JPY|kr\.?|Rs\.?|R[Mp]|R(?=\ ?\d)))"
_FIGURE = re.compile(
    rf"""(?<![0-9A-Za-z.,])(?P<sign>[-+]\ ?(?={_CURRENCY}?[\d.,]))?(?:(?P<currency>{_CURRENCY})\ ?(?P<late_sign>-)?)?
    (?P<number>\d{{1,3}}(?:[\ ']\d{{3}}(?!\d))+(?:[.,]\d+)?|\d+(?:[.,]\d+)*|\.\d+)(?P<exponent>[eE][-+]?\d\d?\b)?
    (?:\ ?(?P<unit>[%‰]|[€$£¥](?!\d)|°\ ?[CF]?|[^\W\d_]{{1,12}}(?:/[^\W\d_]{{1,3}})?))?""",
    re.VERBOSE,
)


@dataclass(frozen=True)
class Figure:
    value: Decimal
    written: str
    """With its sign, currency and unit."""
    units: frozenset[str]
    is_money: bool = False
    low: Decimal | None = None
    """If it is a range, such as 2-3 m, where that begins. `value` is where it ends."""

    def in_one_of(self, units: frozenset[str]) -> "Figure | None":
        for own, wanted in product(sorted(self.units & KNOWN), sorted(units & KNOWN)):
            if (value := converted(self.value, own, wanted)) is not None:
                low = None if self.low is None else converted(self.low, own, wanted)
                return replace(self, value=value, low=low)
        return None


def has_decimal_comma(language: str) -> bool:
    return not _WITH_DECIMAL_POINT.match(language)


def figures_in(text: str, decimal_comma: bool = False) -> list[Figure]:
    """Dates and times are none. `decimal_comma` settles only what could be read both ways, such as 1,299."""
    figures: list[Figure] = []
    last: re.Match[str] | None = None
    for found in _FIGURE.finditer(plain := _NO_FIGURE.sub("|", _as_typed(text[:_MAX_SEARCHED_CHARS]))):
        currency, unit = found["currency"] or "", found["unit"] or ""
        # Prices in these currencies are written with a point, and prices have no three decimals.
        is_english = currency in ("$", "£", "US$")
        if (value := _value_of(found["number"], decimal_comma and not is_english)) is None:
            continue
        # A dash with a space after it, or one between two figures, sets things apart.
        is_minus = found["late_sign"] or (
            found["sign"] == "-" and not re.search(r"\d ?$", plain[: found.start()][-2:])
        )
        word = unit.lower() if len(unit) > 1 else unit
        power = _POWERS.get(word, _POWERS_OF_MONEY.get(unit, 0) if currency else 0)
        value = (-value if is_minus else value).scaleb(power + int((found["exponent"] or "e0")[1:]))
        written = found[0] if is_minus else found[0].lstrip("- ")
        units = frozenset(unit_named(each) for each in (currency, "" if power else unit) if each)
        figure = Figure(value, written, units, bool(currency or re.fullmatch(_CURRENCY, unit)))
        is_range = last and re.fullmatch(r"-| to [-+]?", plain[last.end("number") : found.start("number")])
        if last and is_range and (low := figures[-1].value.scaleb(power)) < value:
            written = plain[last.end() - len(figures.pop().written) : found.end()]
            figure = replace(figure, written=written, low=low)
        figures.append(figure)
        last = found
    return figures


def figure_in(text: str, units: frozenset[str], decimal_comma: bool) -> Figure:
    """The only one in one of these units or converted to that, or else the only one, or price. Raises ValueError."""
    # Bulletins in capitals write metres as millions are written elsewhere.
    figures = figures_in(re.sub(r"(?<=\d)M\b", "m", text) if "m" in units else text, decimal_comma)
    with_unit = [figure for figure in figures if figure.units & units]
    with_unit = with_unit or [each for figure in figures if (each := figure.in_one_of(units))]
    if not with_unit and units & KNOWN and figures:
        # Those that are known to measure something else are none.
        figures = [figure for figure in figures if not figure.units & KNOWN]
        if not figures:
            raise ValueError(f"There is no figure in {' or '.join(sorted(units))} where the watch looks.")
    for choice in (with_unit,) if with_unit else (figures, [figure for figure in figures if figure.is_money]):
        if len({figure.value for figure in choice}) == 1:
            return choice[0]
    if not figures:
        raise ValueError("There is no figure where the watch looks.")
    listed = "; ".join(figure.written for figure in figures[:_MAX_LISTED]) + "; …" * (
        len(figures) > _MAX_LISTED
    )
    raise ValueError(
        f"There are several figures where the watch looks ({listed}). "
        "Select the one that counts, or name its unit, as in 'above 30 kn'."
    )


def _as_typed(text: str) -> str:
    text = _FRACTION.sub(_in_decimals, text)
    for pattern, replacement in _RESPELLINGS:
        text = pattern.sub(replacement, text)
    return unicodedata.normalize("NFKC", text).translate(_AS_TYPED)


def _in_decimals(fraction: re.Match[str]) -> str:
    """Never with three decimals, which could be taken for thousands."""
    share = float(Fraction(fraction[2])) if "/" in fraction[2] else unicodedata.numeric(fraction[2])
    decimals = f"{share:.4f}"[1:]
    return (fraction[1] or " 0") + (decimals[:3].rstrip("0") if decimals.endswith("00") else decimals)


def _value_of(number: str, decimal_comma: bool) -> Decimal | None:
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
