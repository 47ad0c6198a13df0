"""What one query needs of a page's doc-graph, which is little enough to keep while the query runs."""

import re
import sys
from collections import defaultdict
from dataclasses import dataclass, field

from artour_core.hypertext.doc_graph import DocGraph, Edge, labels_above
from artour_core.hypertext.text import Readable
from artour_core.jobs.query.messages import Hit
from artour_core.jobs.query.patterns import Keyword, Pattern, plain
from artour_core.jobs.query.plan import LinkTest, Plan, States

HITS_PER_PAGE = 3
_HIT_CHARS = 160
_HEADING_CHARS = 60
_HEADINGS = 3
_PASSAGE_END = re.compile(r"(?<=[.!?。！？])\n")

type _Links = dict[LinkTest, set[str]]


@dataclass
class Digest:
    redirect: str = ""
    links: _Links = field(default_factory=dict)
    links_below: dict[Keyword, _Links] = field(default_factory=dict)
    keywords: set[Keyword] = field(default_factory=set)
    hits: list[Hit] = field(default_factory=list)
    hit_count: int = 0


def graph_of_text(found: Readable) -> DocGraph:
    """For a PDF or plain text. Its lines are joined up to one that ends a sentence, so that a phrase can span two."""
    passages = _PASSAGE_END.split(found.text)
    return [Edge(found.title, None), *(Edge(passage.replace("\n", " "), 0) for passage in passages)]


def digest_of(plan: Plan, written: DocGraph) -> Digest:
    graph = [Edge(plain(edge.label), edge.parent, edge.url, edge.is_local) for edge in written]
    digest = Digest(links=_links(plan, graph))
    for keyword in {search.keyword for search in plan.searches}:
        if all(any(pattern.matches(edge.label) for edge in graph) for pattern in keyword):
            digest.keywords.add(keyword)
    for keyword in digest.keywords & {onward.keyword for onward in plan.onwards if onward.is_narrow}:
        digest.links_below[keyword] = _links(plan, _below(graph, keyword))
    if digest.keywords:
        digest.hits, digest.hit_count = _hits(plan.selected, graph, written)
    return digest


def advance(plan: Plan, digest: Digest, states: States) -> tuple[bool, dict[str, States]]:
    """Whether an agent in these states has found this page, and where it goes next, in which states."""
    found: set[Keyword] = set()
    ways = [(states, digest.links)]
    for here, _ in ways:
        new = {each.keyword for each in plan.searches if each.source in here} & digest.keywords - found
        found |= new
        for onward in (each for each in plan.onwards if each.keyword in new):
            links = digest.links_below[onward.keyword] if onward.is_narrow else digest.links
            ways.append((plan.closure([onward.target]), links))
    targets: defaultdict[str, set[int]] = defaultdict(set)
    for here, links in ways:
        by_test: defaultdict[LinkTest, set[int]] = defaultdict(set)
        for move in (each for each in plan.moves if each.source in here):
            by_test[move.test].add(move.target)
        for test, reached in by_test.items():
            closed = plan.closure(reached)
            for url in links[test]:
                targets[url] |= closed
    return bool(found), {url: frozenset(targets[url]) for url in sorted(targets)}


def _links(plan: Plan, edges: DocGraph) -> _Links:
    links = [edge for edge in edges if edge.url]
    labels = "\n".join(edge.label for edge in links)

    def passing(test: LinkTest) -> list[Edge]:
        if isinstance(test, str):
            return [edge for edge in links if edge.is_local == (test == "L")]
        # One look at all the labels rules most pages out.
        if not all(pattern.matches(labels) for pattern in test):
            return []
        return [edge for edge in links if all(pattern.matches(edge.label) for pattern in test)]

    tests = {move.test for move in plan.moves}
    return {test: {sys.intern(edge.url) for edge in passing(test)} for test in tests}


def _below(graph: DocGraph, keyword: Keyword) -> DocGraph:
    places: set[int | None] = set()
    for place, edge in enumerate(graph):
        if edge.parent in places or any(pattern.matches(edge.label) for pattern in keyword):
            places.add(place)
    return [edge for place, edge in enumerate(graph) if place in places]


def _hits(selected: list[Pattern], graph: DocGraph, written: DocGraph) -> tuple[list[Hit], int]:
    """Labels with more of the words come first, and the title last. A link counts in the text that it stands in."""
    matches = [
        (shown, [at * len(shown.label) // len(edge.label) for at in starts])
        for edge, shown in zip(graph, written, strict=True)
        if edge.label and not edge.url
        if (starts := [at for pattern in selected if (at := pattern.find(edge.label)) is not None])
    ]
    best: dict[str, Hit] = {}
    for edge, starts in sorted(matches, key=lambda match: (match[0] is written[0], -len(match[1]))):
        if len(best) == HITS_PER_PAGE:
            break
        under = [_clip(label, 0, _HEADING_CHARS) for label in labels_above(written, edge)[-_HEADINGS:]]
        best.setdefault(edge.label, Hit(under, _clip(edge.label, min(starts), _HIT_CHARS)))
    return list(best.values()), len({edge.label for edge, _ in matches})


def _clip(label: str, at: int, size: int) -> str:
    start = max(0, min(at - size // 3, len(label) - size))
    return "…" * (start > 0) + label[start : start + size].strip() + "…" * (start + size < len(label))
