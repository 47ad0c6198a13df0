"""Dates and times in a text. They are no figures, and a line in which only they move says nothing new."""

import re

_MONTH = r"(?:Jan|Feb|Mar|Apr|May|Jun|Jul|Aug|Sep|Oct|Nov|Dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b\.?"
_DAY = r"(?<![\d.,])\d\d?(?:st|nd|rd|th)?"
_YEAR = r"(?:19|20)\d\d\b(?![.,]?\d)"
_DATE = (
    r"\d{4}-\d\d-\d\d(T[\d:.]+)?|\d\d?:\d\d(:\d\d)?|\b\d\d?([./])\d\d?\3(\d{4}|\d\d)\b(?![.,]?\d)"
    rf"|{_DAY} {_MONTH}(?:,? {_YEAR})?|\b{_MONTH} (?:{_DAY},? )?{_YEAR}"
    r"|(?<![\d.,])\d\d? ?[ap]m\b|\b\d+ (?:second|min|minute|hour|day|week)s? ago"
    r"|\b(?:\d{4}|\d{6}) ?(?:UTC|GMT|Z)\b"
)
# "Mar 5 m" is the sea's height in Spanish, so a day after its month has no word after it.
DATE = re.compile(rf"{_DATE}|\b{_MONTH} {_DAY}\b(?![.,]\d| ?[^\W\d]| ?[°%])")
# What may as well be a figure is taken for a time here, since a stamp that is missed would ring at every look.
_STAMP = re.compile(
    r"\d\d?:\d\d:\d\d[.,]\d+|\b\d\d?[.h]\d\d(?:\.\d\d)? ?(?:uhr|[ap]m|utc|gmt|z)\b|(?:\bat|\bkl\.?) \d\d?\.\d\d"
    r"|\b(?:just now|today|yesterday|[ap]\.?m|(?:mon|tues?|wed(?:nes)?|thu(?:rs)?|fri|sat(?:ur)?|sun)(?:day)?)\b"
    r"|\b(?:\d+|an?) ?(?:s|h|d|se[ck]\w*|min\w*|hrs?|hours?|heures?|horas?|stunden?|days?|m(?= ago))\b(?: ago)?"
    rf"|\d\d?h\d\d|\d+(?:[./-]\d+){{2}}t?|\d\d?:\d\d(?::\d\d)?|\b{_MONTH} {_DAY}\b|{_DAY}\.? {_MONTH}"
    r"|(?<![\d.,])\d\d? ?[ap]m\b|\d{4,}|\d+ ?[年月日時时分秒]",
    re.IGNORECASE,
)


def undated(line: str) -> str:
    """Its words and figures, without any stamp of time."""
    return " ".join(re.findall(r"-?\w+", _STAMP.sub(" ", line)))
