"""What a word is, for the index and for search texts alike.

Scripts that are written without spaces count each character as a word. A search for several is then a phrase,
so a word of any length is found with no dictionary.
"""

import re
import unicodedata
from functools import cache, lru_cache

_UNSPACED = (
    "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff"  # Thai, Lao, Burmese and Khmer
    "\u3005-\u3007\u3041-\u30fa\u30fc-\u30ff\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
)
_INDIC = "\u0900-\u0963\u0966-\u0dff"  # Their vowel signs are part of a word, but not letters.
LETTER = f"(?:[^\\W_{_UNSPACED}]|[{_INDIC}])"
_SIGNED = r"[a-z](?:\+\+|#(?!\w))"  # As in C++ and C#.
_WORD = re.compile(f"{_SIGNED}|[{_UNSPACED}]|(?:[^\\W_{_UNSPACED}]++|[{_INDIC}]++)++")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_IS_UNSPACED = re.compile(f"[{_UNSPACED}]").match
# Accents, the optional vowels of Hebrew and Arabic, soft hyphens and joiners.
_IGNORED = re.compile("[\u0300-\u036f\u0591-\u05bd\u05bf-\u05c2\u0640\u064b-\u065f\u00ad\u200c\u200d\u2060]")
# Unicode does not count these strokes and ligatures as accents, but people who type without them do.
_PLAIN = str.maketrans({"ø": "o", "ł": "l", "đ": "d", "ð": "d", "ħ": "h", "ı": "i", "æ": "ae", "œ": "oe"})
_PLURAL = re.compile(r"(?!news$)(?=.{0,9}[aeiouy])[a-z]{2,}[a-rt-z]s")
_JOINING_E = re.compile(r"(?<=ss|[cs]h|.x)e$")
_HAN, _KATAKANA = "\u3400-\u9fff", "\u30a1-\u30fa\u30fc"
_RUN = re.compile(
    f"""[{_HAN}]{{2}}(?=[{_HAN}]{{2}})  # Most Chinese words have two characters.
    | [{_KATAKANA}]+ | [^{_UNSPACED}]+ | の(?=[{_HAN}])
    # Anything else goes on until one of those begins.
    | . (?: (?![{_KATAKANA}] | の[{_HAN}] | (?<![{_HAN}])[{_HAN}]{{2}}) [{_UNSPACED}] )*""",
    re.VERBOSE,
)


def normal(text: str) -> str:
    """Gives each character the one spelling that the rest of this module expects."""
    return unicodedata.normalize("NFKC", text.encode(errors="replace").decode())


def fold(text: str) -> str:
    """Removes case and accents, a character at a time, so that the parts of a text fold as the whole does."""
    return _NOT_ASCII.sub(lambda found: _folded(found[0]), text).lower()


def words_of(text: str) -> list[str]:
    return _WORD.findall(fold(text))


def terms_of(text: str) -> list[str]:
    """Splits text into words as the index has them, where a plural and its singular are the same."""
    return list(map(_singular, words_of(text)))


def runs_of(text: str) -> list[str]:
    """People type several words of an unspaced script as one. This guesses at them, and leaves other text whole."""
    return _RUN.findall(text)


def is_word(text: str) -> bool:
    return bool(_WORD.fullmatch(text))


def pattern_of(phrase: tuple[str, ...]) -> re.Pattern[str]:
    """Finds the phrase in folded text."""
    return re.compile(r"[\W_]*".join(term if _IS_UNSPACED(term) else _spellings(term) for term in phrase))


def _spellings(term: str) -> str:
    start = term[:-1] if term.endswith("y") and term != "y" else term
    forms = f"{start}ies", f"{start}ie", f"{term}es", f"{term}e", f"{term}s"
    endings = "|".join(form[len(start) :] for form in (*(f for f in forms if _singular(f) == term), term))
    end = f"(?!{LETTER})" if term[-1] not in "+#" else ""
    # The word comes before the test of what precedes it, which lets the search skip ahead to it.
    return f"{re.escape(start)}(?<!{LETTER}{re.escape(start)})(?:{endings}){end}"


@lru_cache(maxsize=20_000)
def _singular(word: str) -> str:
    """Not always a real word: "cache" must meet "caches" where "match" meets "matches", and "cookie" "cookies"."""
    word = word[:-1] if _PLURAL.fullmatch(word) else word
    return f"{word[:-2]}y" if len(word) > 3 and word.endswith("ie") else _JOINING_E.sub("", word)


@cache
def _folded(character: str) -> str:
    bare = _IGNORED.sub("", unicodedata.normalize("NFD", character.casefold()))
    return unicodedata.normalize("NFC", bare).translate(_PLAIN)
