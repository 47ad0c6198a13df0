"""Sizes and times as people read them, for pages and commands alike."""

import time


def size_text(size_bytes: float) -> str:
    for unit, scale in (("GB", 1e9), ("MB", 1e6), ("kB", 1e3)):
        if size_bytes >= scale * 0.9995:
            return f"{size_bytes / scale:,.{1 if size_bytes < 99.95 * scale else 0}f} {unit}"
    return f"{size_bytes:.0f} B"


def cost_text(size_bytes: float, price: float) -> str:
    return size_text(size_bytes) + (f" (about {price:,.2f})" if price else "")


def span_text(span_s: float) -> str:
    for unit, scale in (("days", 86400), ("h", 3600), ("min", 60)):
        if span_s >= 2 * scale:
            return f"{span_s // scale:.0f} {unit}"
    return f"{max(span_s, 0):.0f} s"


def ago_text(moment: float | None) -> str:
    if not moment:
        return "never"
    age_s = time.time() - moment
    return f"{span_text(age_s)} ago" if age_s >= 1 else "just now"


def until_text(moment: float) -> str:
    return f"in {span_text(moment - time.time())}" if moment > time.time() + 0.5 else "now"


def when_text(moment: float | None) -> str:
    return time.strftime("%Y-%m-%d %H:%M", time.localtime(moment)) if moment else "never"


def clock_text(moment: float) -> str:
    """The time of day, with the date unless that is today."""
    then = time.localtime(moment)
    day = "" if then[:3] == time.localtime()[:3] else f"{then.tm_mday} {time.strftime('%b', then)}, "
    return day + time.strftime("%H:%M", then)


def count_text(count: int, noun: str, plural: str = "") -> str:
    return f"{count:,} {noun if count == 1 else plural or noun + 's'}"
