"""Intervals as users write them."""

import re

_UNITS_S = {"m": 60, "h": 3600, "d": 86_400}


def interval_s(text: str) -> float:
    if not (found := re.fullmatch(r"(\d+(?:\.\d+)?) ?([mhd])", text.strip().lower())):
        raise ValueError(f"{text[:40]!r} is not an interval. Write it like 30m, 12h or 7d.")
    return float(found[1]) * _UNITS_S[found[2]]
