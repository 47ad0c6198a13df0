"""Finds the figures in a watched text, however they are written: $1,299.00, 3,4 m, 1 299 kr, force 9 or -0.4."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Literal

from artour_core.jobs.watch.dates import DATE
from artour_core.jobs.watch.numerals import NUMBER, POWER, as_typed, power_of, value_of
from artour_core.jobs.watch.units import BEAUFORT, UNIT, converted, is_known, quantity_of, unit_named
from artour_core.jobs.watch.words import as_read

_MAX_SEARCHED_CHARS = 100_000
_LEAD_CHARS = 40
_CURRENCY = r"(?:[A-Z]{0,2}[$€£¥₹₩₽₺₪฿]|\b(?:USD|EUR|GBP|CHF|NOK|SEK|DKK|AUD|CAD|NZD|JPY|kr\.?|Rs\.?|R[Mp]|R(?= ?\d)))"
_FIGURE = re.compile(
    rf"(?<![0-9A-Za-z.,])(?P<sign>[-+](?={_CURRENCY}?[\d.,]))?(?:(?P<currency>{_CURRENCY}) ?(?P<late_sign>-)?)?"
    rf"(?P<number>{NUMBER})(?P<exponent>[eE][-+]?\d\d?\b)?(?P<power>{POWER}|(?(currency) ?[mMKB]\b|(?!)))?"
    rf"(?:(?= ?(?P<unit>{UNIT})))?"
)
# Each of these is matched against what leads up to a figure.
_FORCE = re.compile(r"(?i)(?:\b(?:force|bft|beaufort|fuerza|forza)|windstärke|windkracht):? ?$")
_UNIT_IN_LABEL = re.compile(rf"[(\[]({UNIT})[)\]][: |]*$|\b(\w+/\w+)[: |]+$")
_GUSTS = re.compile(r"(?i)\b(?:gust|böe|rafale|racha|raffic|windsto|vindkast|kast|порыв)\w*(?: \w+){0,2}\W*$")
_JOINS_RANGE = re.compile(
    r" ?[-~〜/] ?| (?:to|and|or|bis|und|oder|à|a|et|ou|y|til+|tot|до) \+?", re.IGNORECASE
)
_NEVER_NEGATIVE = ("speed", "pressure", "mass")


@dataclass(frozen=True)
class Figure:
    low: Decimal
    value: Decimal
    """A range, such as 2-3 m, runs from `low` to this."""
    written: str
    """With its sign, currency and unit."""
    units: frozenset[str]
    """Any word that follows it may be one."""
    lead: str
    """The text between it and the figure before."""
    is_money: bool = False
    minus: Literal["none", "unlikely", "likely"] = "none"
    """Whether a mark near it, such as a dash that stands apart, may have been meant as a minus sign."""

    @property
    def has_known_unit(self) -> bool:
        return self.is_money or any(map(is_known, self.units))

    @property
    def is_gust(self) -> bool:
        return bool(_GUSTS.search(self.lead[-_LEAD_CHARS:]))

    def in_one_of(self, units: frozenset[str]) -> "Figure | None":
        spans = (
            converted(self.low, self.value, own, to) for own in sorted(self.units) for to in sorted(units)
        )
        return next((replace(self, low=span[0], value=span[1]) for span in spans if span), None)


def figures_in(text: str, decimal_comma: bool = False) -> list[Figure]:
    """Dates and times are none. `decimal_comma` settles only what could be read both ways, such as 1,299."""
    plain = DATE.sub("|", as_typed(as_read(text[:_MAX_SEARCHED_CHARS])))
    figures: list[Figure] = []
    last: re.Match[str] | None = None
    for found in _FIGURE.finditer(plain):
        if not (figure := _figure_at(found, plain[last.end() if last else 0 : found.start()], decimal_comma)):
            continue
        if last and (whole := _joined(figures[-1], figure, last, found)):
            figures[-1] = whole
        else:
            figures.append(figure)
        last = found
    return figures


def _figure_at(found: re.Match[str], lead: str, decimal_comma: bool) -> Figure | None:
    currency, unit, power = found["currency"] or "", found["unit"] or "", found["power"] or ""
    # Prices in these currencies are written with a point, and prices have no three decimals.
    if (value := value_of(found["number"], decimal_comma and currency not in ("$", "£", "US$"))) is None:
        return None
    end, label = max(found.end(), found.end("unit")), lead[-_LEAD_CHARS:]
    if power == "M" and not currency and _is_in_capitals(found):
        # Bulletins write metres as millions are written elsewhere.
        unit, power, end = "m", "", found.end()
    written, is_money = found.string[found.start() : end], bool(currency or re.fullmatch(_CURRENCY, unit))
    units = {unit_named(each) for each in (currency, unit) if each}
    if not (is_money or any(map(is_known, units))):
        if force := _FORCE.search(label):
            units, written = {BEAUFORT}, force[0] + found[0]
        elif (named := _UNIT_IN_LABEL.search(label)) and is_known(unit := unit_named(named[1] or named[2])):
            units, written = {unit}, f"{found[0]} {named[1] or named[2]}"
    # A dash straight after a figure sets two apart.
    is_minus = found["late_sign"] or (found["sign"] == "-" and not re.fullmatch(r"[\d°%]", _before(found, 1)))
    value = (-value if is_minus else value).scaleb(power_of(power) + int((found["exponent"] or "e0")[1:]))
    figure = Figure(
        value, value, written if is_minus else written.lstrip("-"), frozenset(units), lead, is_money
    )
    return figure if is_minus or _is_never_negative(figure) else _with_loose_sign(figure, found, end)


def _with_loose_sign(figure: Figure, found: re.Match[str], end: int) -> Figure:
    before, after = _before(found, _LEAD_CHARS), found.string[end : end + 2]
    mark = re.search(r"[-—] ?$|[▼▽↓△▲] ?$" + r"|\($" * after.startswith(")"), before)
    if not mark:
        has_late_dash = re.fullmatch(r"-\s?", after)
        return replace(figure, minus="unlikely") if has_late_dash else figure
    stands_alone = re.search(r"(?:^|[\n:|=]) ?$", before[: mark.start()])
    if mark[0] == "(" and stands_alone and (figure.is_money or re.search(r"\d[.,]\d", figure.written)):
        # As accounts write a loss.
        return replace(figure, low=-figure.value, value=-figure.value, written=f"({figure.written})")
    return replace(figure, minus="likely" if stands_alone and mark[0][0] in "-—" else "unlikely")


def _joined(first: Figure, second: Figure, last: re.Match[str], found: re.Match[str]) -> Figure | None:
    """The one figure that they make, if they are a range, a wind and its gusts, or the parts of 1万2000."""
    between = found.string[last.end() : found.start("number")]
    start = first.written.removesuffix(found.string[last.end() : last.end("unit")])
    rest = found.string[last.end() : max(found.end(), found.end("unit"))]
    whole = replace(second, written=" ".join((start + rest).split()), lead=first.lead, minus=first.minus)
    if last["power"] and not between and second.value < first.value:
        return replace(whole, low=first.value + second.value, value=first.value + second.value)
    if first.has_known_unit and not second.has_known_unit:
        whole = replace(whole, units=first.units, is_money=first.is_money)
    if second.is_gust and len(second.lead) <= _LEAD_CHARS and "speed" in map(quantity_of, first.units):
        gust = second.in_one_of(first.units) if second.has_known_unit else second
        if gust and gust.value >= first.value:
            return replace(whole, low=first.low, value=gust.value, units=first.units)
    if between == " -" and not last["unit"] and first.value < -second.value:
        # It is a range that is badly spaced, or else a label's number and then a negative figure.
        return replace(whole, low=first.low, value=-second.value) if _is_never_negative(second) else None
    joint = between.removesuffix(found["currency"] or "")
    if first.has_known_unit and first.units - {"°"} <= second.units:
        joint = joint.lstrip(" ").removeprefix(last["unit"] or "") if last["unit"] else joint
    is_range = _JOINS_RANGE.fullmatch(joint) or _JOINS_RANGE.fullmatch(joint.removesuffix("-"))
    low = first.low if last["power"] else first.low.scaleb(power_of(found["power"] or ""))
    # "3/5" and "3 and 5" are a range only where a unit shows that they measure something.
    is_sure = whole.has_known_unit or joint.strip(" +-") in ("", "to")
    if is_range and is_sure and low < second.value:
        return replace(whole, low=low)
    return None


def _before(found: re.Match[str], chars: int) -> str:
    return found.string[max(0, found.start() - chars) : found.start()]


def _is_never_negative(figure: Figure) -> bool:
    return any(quantity_of(unit) in _NEVER_NEGATIVE for unit in figure.units)


def _is_in_capitals(found: re.Match[str]) -> bool:
    near = (
        _before(found, _LEAD_CHARS).rpartition("\n")[2]
        + found.string[found.end() : found.end() + _LEAD_CHARS]
    )
    return near.partition("\n")[0].isupper()
