"""The words in quotes that a query looks for."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property

from artour_core.search.words import LETTER, fold, normal

_AS_TYPED = str.maketrans("‘’ʼ“”‐–−", "'''\"\"---")


@dataclass(frozen=True)
class Pattern:
    """Matches whole words anywhere in a label, whatever their case and accents. A star stands for any text."""

    text: str

    @classmethod
    def of(cls, text: str) -> "Pattern":
        return cls(" ".join(unicodedata.normalize("NFC", text).lower().split()))

    def find(self, label: str) -> int | None:
        """Where it begins in a label that is `plain`. Each part is sought once, so no pattern is slow."""
        starts, at = [], 0
        for part in self._parts:
            if not (found := part.search(label, at)):
                return None
            starts.append(found.start())
            at = found.end()
        return starts[0] if starts else 0

    def matches(self, label: str) -> bool:
        return self.find(label) is not None

    @cached_property
    def _parts(self) -> list[re.Pattern[str]]:
        """In a script that is written without spaces, a word can begin and end anywhere."""
        texts = [plain(each) for each in self.text.split("*")]
        parts = [re.escape(each) for each in texts]
        if re.match(LETTER, texts[0]):
            # With the word first, the search can skip ahead to it.
            parts[0] += f"(?<!{LETTER}{parts[0]})"
        if re.match(LETTER, texts[-1][-1:]):
            parts[-1] += f"(?!{LETTER})"
        return [re.compile(part) for part in parts if part]


def plain(text: str) -> str:
    return text.lower() if text.isascii() else fold(normal(text)).translate(_AS_TYPED)


type Keyword = frozenset[Pattern]
"""All of them must be there."""
