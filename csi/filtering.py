"""The search box of the queue page and the cache page, over a table with a title and a URL."""

from csi.errors import UserError

MAX_CHARS = 500


def having_words(search: str, text: str = "title || ' ' || url") -> list[tuple[str, str]]:
    """SQL conditions, each with its value: every word is in `text`, an SQL expression, in either case."""
    if len(search) > MAX_CHARS:
        raise UserError(f"A search takes at most {MAX_CHARS} characters.")
    return [(f"{text} GLOB ?", f"*{''.join(map(_in_either_case, word))}*") for word in search.split()]


def _in_either_case(character: str) -> str:
    # SQLite's own LIKE and lower() know the cases of ASCII only.
    cases = {each for each in (character, character.lower(), character.upper()) if len(each) == 1}
    return f"[{''.join(cases)}]" if len(cases) > 1 or character in "*?[" else character
