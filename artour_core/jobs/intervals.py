"""Lengths of time as people type them."""

import re

_UNITS_S = {
    name: seconds
    for names, seconds in (
        ("w week weeks", 604_800),
        ("d day days", 86_400),
        ("h hr hour hours", 3600),
        ("m min mins minute minutes", 60),
        ("s sec second seconds", 1),
    )
    for name in names.split()
}
_PART = r"(\d{1,9}(?:\.\d+)?) *([a-z]+) *"
_MAX_S = 366 * 86_400


def interval_s(text: str) -> float:
    """Raises ValueError."""
    typed = text.strip().lower()
    parts = re.findall(_PART, typed) if re.fullmatch(f"(?:{_PART}){{1,5}}", typed) else []
    if not parts or any(unit not in _UNITS_S for _, unit in parts):
        raise ValueError(f"{text[:50]!r} is not an interval. Write it like 30s, 10m, 12h or 7d.")
    if not 0 < (total := sum(float(count) * _UNITS_S[unit] for count, unit in parts)) <= _MAX_S:
        raise ValueError(f"An interval is more than nothing and at most a year, which {text!r} is not.")
    return total
