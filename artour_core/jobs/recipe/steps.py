"""A step of a recipe, and what it takes from one page."""

from msgspec import Struct

from artour_core.hypertext.tree.source import Item, Source
from artour_core.hypertext.tree.syntax import query_of

MAX_TEXT_BYTES = 16_000_000
_SAMPLES = 3
_SAMPLE_CHARS = 100


class Step(Struct):
    each: str = ""
    fields: dict[str, str] = {}
    download: dict[str, str] = {}
    follow: dict[str, str] = {}
    next: str = ""


class Entry(Struct, array_like=True):
    """What was taken from one match of `each`."""

    cells: dict[str, str]
    links: dict[str, list[str]]
    """By the step that they lead to."""


class Matches(Struct, array_like=True):
    count: int = 0
    samples: list[str] = []

    def add(self, count: int, samples: list[str]) -> None:
        self.count += count
        self.samples += [each[:_SAMPLE_CHARS] for each in samples[: _SAMPLES - len(self.samples)]]


class Harvest(Struct, array_like=True):
    entries: list[Entry] = []
    next: list[str] = []
    matches: dict[str, Matches] = {}
    """By the query's key in its step."""
    size: int = 0


def harvest(step: Step, url: str, body: bytes, content_type: str) -> Harvest:
    """Raises ValueError with the cause."""
    taken, source = Harvest(), Source(url, body, content_type)

    def noted(key: str, found: list[str]) -> list[str]:
        taken.matches.setdefault(key, Matches()).add(len(found), found)
        taken.size += sum(map(len, found))
        if taken.size > MAX_TEXT_BYTES:
            raise ValueError(f"Its queries take over {MAX_TEXT_BYTES // 10**6} MB of text from it.")
        return found

    scopes: list[Item] = [source.root]
    if step.each:
        scopes = query_of(step.each).run(source)
        taken.matches["each"] = Matches()
        taken.matches["each"].add(len(scopes), [source.text_of(each) for each in scopes[:_SAMPLES]])
    for scope in scopes:
        cells = {
            name: "\n".join(noted(f"fields.{name}", query_of(query).texts(source, scope)))
            for name, query in step.fields.items()
        }
        for name, query in step.download.items():
            cells[name] = "\n".join(noted(f"download.{name}", query_of(query).links(source, scope)))
        links = {
            name: noted(f"follow.{name}", query_of(query).links(source, scope))
            for name, query in step.follow.items()
        }
        if any(cells.values()) or any(links.values()):
            taken.entries.append(Entry(cells, links))
    if step.next:
        taken.next = noted("next", query_of(step.next).links(source))
    return taken
