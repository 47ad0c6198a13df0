"""The text of a watch on words while its selector matches nothing.

Sites withdraw a banner by taking it out, so that is no failure. But the site may as well have been redesigned. The
user is therefore told, and until the part is back the words are looked for in the whole page.
"""

from artour_core.jobs.watch.words import lines_with, new_among, quoted

# Stored texts begin with this, so it cannot be reworded.
_ABSENT = "(The watched part is not on the page.)"
_MAX_LINES = 50
_MAX_QUOTED = 3


def absent_text(sought: tuple[str, ...], page_text: str) -> str:
    lines = dict.fromkeys(line for words in sought for line in lines_with(words, page_text))
    return "\n".join([_ABSENT, *list(lines)[:_MAX_LINES]])


def part_in(text: str) -> str:
    return "" if text.startswith(_ABSENT) else text


def elsewhere_in(text: str) -> list[str] | None:
    """The page's other lines that hold the words, or None if the part is there."""
    return text.split("\n")[1:] if text.startswith(_ABSENT) else None


def news_of_absence(earlier: str, text: str) -> str:
    """What to tell of a text that has followed another, if anything."""
    before, now = elsewhere_in(earlier), elsewhere_in(text)
    if now is None:
        return ""
    if before is None:
        opening, before = "The watched part is no longer on the page, so the whole page is searched.", []
    elif new_among(now, before) or new_among(before, now):
        opening = "The watched part is not on the page."
    else:
        return ""
    new, gone = new_among(now, before), new_among(before, now)
    lines = ", ".join(map(quoted, (new or gone)[:_MAX_QUOTED]))
    return f"{opening} Elsewhere it {'says' if new else 'no longer says'} {lines}." if lines else opening
