"""The units that forecasts and gauges use, by their spellings, and how one converts to another."""

from decimal import Decimal

# Each quantity's units by their spellings in lower case, with their sizes. "in" is more often a word.
_SIZES = {
    "length": {
        "mm millimetre millimetres millimeter millimeters": "0.001",
        "cm centimetre centimetres centimeter centimeters": "0.01",
        "m metre metres meter meters": "1",
        "km kilometre kilometres kilometer kilometers": "1000",
        "inch inches": "0.0254",
        "ft foot feet": "0.3048",
        "nm nmi": "1852",
    },
    "speed": {"kn kt kts knot knots": "1852", "km/h kmh kph": "1000", "m/s": "3600", "mph": "1609.344"},
    "temperature": {"°c c celsius": "1.8", "°f f fahrenheit": "1"},
    "pressure": {"hpa mb mbar millibars": "1", "kpa": "10", "bar": "1000", "inhg": "33.8639"},
    "mass": {"g grams": "0.001", "kg": "1", "t tonne tonnes": "1000", "lb lbs": "0.45359237"},
    "sterling": {"p pence": "0.01", "£ gbp": "1"},
}
_ZEROS = {"°c": 32}
_NAMES = {each: names.split()[0] for sizes in _SIZES.values() for names in sizes for each in names.split()}
_UNITS = {
    names.split()[0]: (quantity, Decimal(size))
    for quantity, sizes in _SIZES.items()
    for names, size in sizes.items()
}
KNOWN = frozenset(_UNITS)


def unit_named(spelling: str) -> str:
    """The one name of a unit that has several. Any other word stands for itself."""
    plain = spelling.lower().replace(" ", "")
    return _NAMES.get(plain, plain)


def converted(value: Decimal, unit: str, wanted: str) -> Decimal | None:
    """For known units. None if they measure different things."""
    (quantity, size), (wanted_quantity, wanted_size) = _UNITS[unit], _UNITS[wanted]
    if quantity != wanted_quantity:
        return None
    return (value * size + _ZEROS.get(unit, 0) - _ZEROS.get(wanted, 0)) / wanted_size
