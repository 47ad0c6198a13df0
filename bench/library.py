"""Pages and search texts for measuring searches, made from the manuals' own text."""

import random
import re
import tempfile
from collections.abc import Iterable, Iterator
from itertools import batched
from pathlib import Path

from artour_core.hypertext.text import Readable, readable
from artour_core.search.entries import Entry
from artour_core.search.index import TextIndex
from artour_core.search.question import question_in
from artour_core.search.ranking import ranked
from bench import manuals

MANUALS = manuals.PYTHON, manuals.POSTGRESQL, manuals.DJANGO
QUERIES = 100
_FILES_PER_MANUAL = 150
_WORDS_PER_PAGE = 300


def read_file(file: Path) -> Readable:
    found = readable(file.read_bytes(), "text/html; charset=utf-8", with_navigation=False)
    assert found
    return found


def pages(count: int) -> Iterator[Readable]:
    """Each is a different draw of real paragraphs, so words are as common as they are in real text."""
    pick = random.Random(1)
    files = [
        file
        for manual in MANUALS
        for file in pick.sample(sorted(Path(manual.root).rglob("*.html")), _FILES_PER_MANUAL)
    ]
    lines = [line for file in files for line in read_file(file).text.splitlines() if 80 < len(line) < 1000]
    for number in range(count):
        chosen = [pick.choice(lines)]
        while sum(line.count(" ") + 1 for line in chosen) < _WORDS_PER_PAGE:
            chosen.append(pick.choice(lines))
        yield Readable(f"{' '.join(chosen[0].split()[:6])} {number}", "\n".join(chosen), "en")


def search_texts(texts: list[str]) -> Iterator[str]:
    """One to three words of some page, or a phrase. A common word is drawn as often as it is written."""
    pick = random.Random(2)
    while True:
        text = pick.choice(texts)
        words, pairs = re.findall(r"\b[a-z]{4,}\b", text), re.findall(r"\b[a-z]{4,} [a-z]{4,}\b", text)
        if len(words) >= 3 and pairs:
            size = pick.randrange(4)
            yield " ".join(pick.sample(words, size)) if size else f'"{pick.choice(pairs)}"'


async def top_tens(files: Iterable[tuple[str, Path]]) -> dict[str, set[str]]:
    """Search texts with their ten best pages, by one index of all these addresses and their files."""
    entries = [Entry.of(url, read_file(file), "html", 0) for url, file in sorted(files)]
    best: dict[str, set[str]] = {}
    with tempfile.TemporaryDirectory() as folder:
        index = await TextIndex.open(Path(folder, "index.db"))
        for batch in batched(entries, 200):
            await index.change(batch, [])
        texts = search_texts([entry.text for entry in entries])
        while len(best) < QUERIES:
            found = ranked([await index.find(question_in(text := next(texts)), len(entries))])
            # With only a few matches, any ranking would agree.
            if len(found) >= 20:
                best[text] = {candidate.url for _, candidate in found[:10]}
        await index.db.close()
    return best
