"""The words in quotes that a query looks for."""

import re
import unicodedata
from dataclasses import dataclass
from functools import cached_property


@dataclass(frozen=True)
class Pattern:
    """Matches whole words anywhere in a label, in any case. A star stands for any text."""

    text: str

    @classmethod
    def of(cls, text: str) -> "Pattern":
        # "İ" stays, since its small form is two characters and would no longer match it.
        parts = " ".join(unicodedata.normalize("NFC", text).split()).split("İ")
        return cls("İ".join(part.lower() for part in parts))

    def find(self, label: str) -> int | None:
        """Where it begins. Each part is sought once, so no pattern is slow."""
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
        parts = [re.escape(part) for part in self.text.split("*")]
        parts[0] = rf"(?<!\w){parts[0]}" if re.match(r"\w", self.text) else parts[0]
        parts[-1] = rf"{parts[-1]}(?!\w)" if re.search(r"\w$", self.text) else parts[-1]
        return [re.compile(part, re.IGNORECASE) for part in parts if part]


type Keyword = frozenset[Pattern]
"""All of them must be there."""
