"""The figure in a watched text, however it is written: $1,299.00, 3,4 m, 1 299 kr or -0.4."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal

_MAX_LISTED = 4
_MAX_SEARCHED_CHARS = 100_000
# Other languages write a comma before the decimals.
_WITH_DECIMAL_POINT = re.compile(
    r"(en|ja|zh|ko|he|th|hi|ms|tl|fil|ga|cy|mt|sw|ta|te|bn|ur|ar|fa|my|km|ne|si)\b|..-(ch|li|mx|us|pr|do|gt|hn|ni|pa|pe|sv)\b|$"
)
_AS_TYPED = str.maketrans("−–‒‑‐٫٬’", "-----.,'", "\u200b\u200e\u200f\u061c\u2066\u2067\u2068\u2069")
_FRACTION = re.compile(r"(\d{0,15}) ?([¼-¾⅐-⅞])")
# Each is rewritten as it would be typed. A true minus sign, unlike a dash, may stand apart from its number.
_RESPELLINGS = (
    (re.compile(r"(?:−|\b[Mm]inus)\s(?=\d)"), "-"),
    (re.compile(r"(?<=\d)·(?=\d)"), "."),
    (re.compile(r"(?<=\d[.,]\d{3})([.,])[-–—]+(?!\d)"), r"\g<1>00"),
    (re.compile("[²³¹]"), ""),
)
_POWERS = {"k": 3, "thousand": 3, "million": 6, "mn": 6, "Mio": 6, "billion": 9, "bn": 9, "Mrd": 9}
_POWERS_OF_MONEY = {"K": 3, "m": 6, "M": 6, "B": 9}
_NO_FIGURE = re.compile(
    r"\d{4}-\d\d-\d\d(T[\d:.]+)?|\d\d?:\d\d(:\d\d)?|\b\d\d?([./])\d\d?\3(\d{4}|\d\d)\b(?![.,]?\d)"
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


def has_decimal_comma(language: str) -> bool:
    return not _WITH_DECIMAL_POINT.match(language)


def figures_in(text: str, decimal_comma: bool = False) -> list[Figure]:
    """Dates and times are none. `decimal_comma` settles only what could be read both ways, such as 1,299."""
    figures = []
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
        power = _POWERS.get(unit, _POWERS_OF_MONEY.get(unit, 0) if currency else 0)
        value = (-value if is_minus else value).scaleb(power + int((found["exponent"] or "e0")[1:]))
        written = found[0] if is_minus else found[0].lstrip("- ")
        units = frozenset(each.lower().replace(" ", "") for each in (currency, unit) if each)
        figures.append(Figure(value, written, units, bool(currency or re.fullmatch(_CURRENCY, unit))))
    return figures


def figure_in(text: str, units: frozenset[str], decimal_comma: bool) -> Figure:
    """The only one, or else the only one with one of these units, or the only price. Raises ValueError."""
    figures = figures_in(text, decimal_comma)
    with_unit = [figure for figure in figures if figure.units & units]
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
    decimals = f"{unicodedata.numeric(fraction[2]):.4f}"[1:]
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
