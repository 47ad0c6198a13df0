"""The units that forecasts, gauges and prices use, by their spellings, and how one converts to another.

A spelling that is not here stands for itself, and converts to nothing.
"""

import re
from bisect import bisect_right
from decimal import Decimal

# Each quantity's units by their spellings in lower case, with their sizes. "in" is more often a word.
_SIZES = {
    "length": {
        "mm millimetre millimeter мм": "0.001",
        "cm centimetre centimeter zentimeter см": "0.01",
        "m metre meter mètre metro metri metern м метра метров 米": "1",
        "km kilometre kilometer kilomètre км 千米 公里": "1000",
        "inch inches": "0.0254",
        "ft foot feet": "0.3048",
        "yd yard": "0.9144",
        "mi mile": "1609.344",
        "nm nmi nauticalmile seemeile seemeilen": "1852",
    },
    "speed": {
        "kn kt kts knot knoten nœud noeud nds nudo nodi nós knop knob knopen уз узла узлов ノット": "1852",
        "km/h kmh kph kmph": "1000",
        "m/s mps": "3600",
        "mph mi/h": "1609.344",
    },
    "temperature": {"°c c celsius centigrade °с": "1.8", "°f f fahrenheit": "1"},
    "pressure": {"hpa mb mbar millibar гпа": "1", "kpa": "10", "bar": "1000", "inhg": "33.8639"},
    "mass": {"g gram": "0.001", "kg": "1", "t tonne": "1000", "lb lbs": "0.45359237"},
    "sterling": {"p pence": "0.01", "£ gbp": "1"},
    "dollars": {"¢ cent": "0.01", "$ dollar": "1"},
    "euros": {"€ eur euro": "1"},
    "yen": {"¥ jpy yen 円": "1"},
    "rupees": {"₹ rs rs. inr rupee": "1"},
    "share": {"% percent prozent": "1", "‰": "0.1"},
}
_ZEROS = {"°c": 32}
BEAUFORT = "bft"
# The least knots of forces 1 to 12, and a bound for the last.
_FORCES = (1, 4, 7, 11, 17, 22, 28, 34, 41, 48, 56, 64, 200)
_DEGREES = "° degree deg grad degré grado gradi graden grader градуса градусов"
_UNSIZED = (f"{BEAUFORT} beaufort bf", _DEGREES, "us$ usd", "c$ ca$ cad", "a$ au$ aud", "nz$ nzd", "kr kr.")
_SPELLINGS = [*(names for sizes in _SIZES.values() for names in sizes), *_UNSIZED]
_NAMES = {each: names.split()[0] for names in _SPELLINGS for each in names.split()}
_UNITS = {
    names.split()[0]: (quantity, Decimal(size))
    for quantity, sizes in _SIZES.items()
    for names, size in sizes.items()
}
# A sign that several currencies share.
_SIGNS = dict.fromkeys(("us$", "c$", "a$", "nz$", "hk$", "s$", "r$", "mx$"), "$") | dict.fromkeys(
    ("nok", "sek", "dkk", "isk"), "kr"
)
_TIMES = {
    "s": "s sec sek second seconde sekunde sekund segundo secondo с сек секунду 秒",
    "h": "h hr hour heure stunde std hora ora uur u t ч час",
}
_TIME_NAMES = {each: name for name, names in _TIMES.items() for each in names.split()}
_MAX_ALIKE_RATIO = 5

_WORD = r"[^\W\d_]{1,14}"
_SCALE = r"(?i:celsius|centigrade|fahrenheit|[cfс])\b"
UNIT = (
    rf"[%‰¢]|[€$£¥₹₩₽₺₪฿](?!\d)|[°º] ?(?:{_SCALE})?|(?i:{_DEGREES[2:].replace(' ', '|')})s?\.? ?{_SCALE}"
    rf"|(?i:(?:nautical )?{_WORD}(?:(?: (?:per|an|pro|par|por|в) | ?/ ?)(?:{'|'.join(_TIME_NAMES)})\b|/{_WORD})?)"
)
"""A pattern for what may be a unit after a number."""


def unit_named(spelling: str) -> str:
    """The one name of a unit that has several."""
    if rate := re.fullmatch(r"(.+?)(?: (?:per|an|pro|par|por|в) | ?/ ?)(\w+)", spelling.lower()):
        amount, per = unit_named(rate[1]), _TIME_NAMES.get(rate[2], rate[2])
        is_price = amount in ("kr", *_SIGNS) or quantity_of(amount) in ("euros", "sterling", "dollars")
        return amount if is_price else _NAMES.get(f"{amount}/{per}", f"{amount}/{per}")
    plain = spelling.lower().replace("º", "°")
    if (scale := re.fullmatch(rf"(\w+|°)\.? ?({_SCALE})", plain)) and unit_named(scale[1]) == "°":
        return _NAMES.get(scale[2], "°c")
    plain = plain.replace(" ", "")
    singular = plain.removesuffix("s") if len(plain) > 3 else plain
    return _NAMES.get(plain) or _NAMES.get(singular, singular)


def is_known(unit: str) -> bool:
    return unit.partition("/")[0] in _NAMES or unit in _SIGNS


def quantity_of(unit: str) -> str:
    return "speed" if unit == BEAUFORT else _UNITS.get(unit, ("",))[0]


def is_measure(unit: str) -> bool:
    """Whether one site gives such a figure in this unit, and the next site in another."""
    return quantity_of(unit) in ("length", "speed", "temperature", "pressure", "mass")


def are_alike(unit: str, other: str) -> bool:
    """Whether they are used for the same things, as feet and metres are, and kilometres and metres are not."""
    if not quantity_of(unit) or quantity_of(unit) != quantity_of(other):
        return False
    return (
        BEAUFORT in (unit, other)
        or 1 / _MAX_ALIKE_RATIO < _UNITS[unit][1] / _UNITS[other][1] < _MAX_ALIKE_RATIO
    )


def converted(low: Decimal, high: Decimal, unit: str, wanted: str) -> tuple[Decimal, Decimal] | None:
    """The ends of a range, or None if the units are not known to measure the same. A force is a range of speeds."""
    if unit == wanted or _SIGNS.get(wanted) == unit or (wanted == "°" and unit in ("°c", "°f")):
        return low, high
    if unit == BEAUFORT:
        if not 0 <= low <= high < len(_FORCES):
            return None
        return converted(Decimal((0, *_FORCES)[int(low)]), Decimal(_FORCES[int(high)] - 1), "kn", wanted)
    if wanted == BEAUFORT:
        knots = converted(low, high, unit, "kn")
        forces = [Decimal(bisect_right(_FORCES[:-1], round(each))) for each in knots or ()]
        return (forces[0], forces[1]) if forces else None
    if unit in _SIGNS:
        return None if wanted in _SIGNS else converted(low, high, _SIGNS[unit], wanted)
    if not quantity_of(unit) or quantity_of(unit) != quantity_of(wanted):
        return None
    size, shift, wanted_size = _UNITS[unit][1], _ZEROS.get(unit, 0) - _ZEROS.get(wanted, 0), _UNITS[wanted][1]
    return (low * size + shift) / wanted_size, (high * size + shift) / wanted_size
