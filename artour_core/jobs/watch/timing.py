"""When a watch looks, and when it may tell."""

import re
import zlib
from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

_HOURS = re.compile(r"(\d\d?)(?::(\d\d))? ?[-–] ?(\d\d?)(?::(\d\d))?")


def until_next_s(url: str, every_s: float, now: float) -> float:
    """Each URL has its own beat, so watches of one URL look together, and those of many are spread out."""
    wait_s = every_s - (now - zlib.crc32(url.encode()) / 1000) % every_s
    return wait_s + every_s * (wait_s < every_s / 10)


def until_open_s(hours: str, zone: str, now: float) -> float:
    """Zero within `hours`, such as 22:00-06:00, or if there are none. Raises ValueError."""
    if not hours:
        return 0
    try:
        local = datetime.fromtimestamp(now, ZoneInfo(zone))
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{zone!r} is not a time zone. Write it like Europe/Oslo or UTC.") from None
    start, end = _ends_of(hours)
    if (start <= local.time() < end) if start < end else not end <= local.time() < start:
        return 0
    day = local.date() + timedelta(days=local.time() >= start)
    return max(1, datetime.combine(day, start, local.tzinfo).timestamp() - now)


def _ends_of(hours: str) -> tuple[time, time]:
    if found := _HOURS.fullmatch(hours.strip()):
        numbers = [int(each or 0) for each in found.groups()]
        if max(numbers[::2]) <= 24 and max(numbers[1::2]) < 60:
            return time(numbers[0] % 24, numbers[1]), time(numbers[2] % 24, numbers[3])
    raise ValueError(f"{hours!r} is not a range of hours. Write it like 08:00-18:00.")
