"""Reads a tree query. Nothing of it is evaluated here, so no query is slow to check."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import cast

from artour_core.hypertext import dom
from artour_core.hypertext.tree.stages import (
    EXTRACTS,
    Css,
    Direction,
    Extract,
    Filter,
    Match,
    Nth,
    Path,
    Query,
    Stage,
    Step,
    Test,
    folded,
)

MAX_QUERY_CHARS = 2000
_MAX_NESTING = 20
_QUOTED = r""""[^"]*"|'[^']*'"""
_NAME = r"[^\W\d][\w.:-]*"
_CLAUSES = ("if", "unless", "keep", "until", "within")
_PIECE = re.compile(rf"""{_QUOTED}|\\.|>>|(?<=\s)@{_NAME}(?=\s*(?:>>|\Z))|[()\[\]"'“”‘’]""")
_STEP = re.compile(r"(up|down|across|back|stay)(?!\S)", re.IGNORECASE)
_XPATH = re.compile(r"[/(]|\.(?:[./\[]|\Z)|[\w-]+(?:\(|::(?!attr\()[\w*]+(?:[/\[(]))")
_CSS_HINTS = {
    ":contains": 'Text is tested by a step, as in: a >> stay if "words"',
    "::text": "A selector gives its text with no ::text",
    "::attr": "An attribute is taken as in: a @href",
    "/": "Begin an XPath with / or ./",
}
_EMPTY = dom.parse("")


class QueryFault(ValueError):
    def __init__(self, at: int, cause: str) -> None:
        super().__init__(f"column {at + 1}: {cause}.")
        self.at, self.cause = at, cause


@lru_cache(maxsize=1024)
def query_of(text: str) -> Query:
    """Raises QueryFault."""
    if len(text) > MAX_QUERY_CHARS:
        raise QueryFault(0, f"this query is over the limit of {MAX_QUERY_CHARS:,} characters")
    # CSS would take a no-break space, as copied from a page, for part of a name.
    text = re.sub(rf"({_QUOTED})|[^\S\0-\x7f]", lambda found: found[1] or " ", text)
    return _query(text, 0, len(text))


def _query(text: str, start: int, end: int) -> Query:
    stages: list[Stage] = []
    has_text = False
    for begin, stop in _stage_spans(text, start, end):
        stages.append(_Reader(text, begin, stop).stage())
        if has_text and not isinstance(stages[-1], Match | Nth):
            raise QueryFault(begin, "only match and nth can follow once text has been extracted")
        has_text |= isinstance(stages[-1], Extract | Match)
    return Query(tuple(stages))


def _outer_pieces(text: str, start: int, end: int) -> Iterator[re.Match[str]]:
    """Those that leave no bracket open."""
    unclosed: list[re.Match[str]] = []
    for piece in _PIECE.finditer(text, start, end):
        if piece[0] in "“”‘’":
            raise QueryFault(piece.start(), "this is a curly quotation mark. Type a straight one")
        if piece[0] in "\"'":
            raise QueryFault(piece.start(), "this quotation mark is never closed")
        if piece[0] in "([":
            unclosed.append(piece)
        elif piece[0] in ")]" and (not unclosed or unclosed.pop()[0] + piece[0] not in ("()", "[]")):
            raise QueryFault(piece.start(), f"this {piece[0]} closes nothing")
        if len(unclosed) > _MAX_NESTING:
            raise QueryFault(piece.start(), f"brackets are nested more than {_MAX_NESTING} deep")
        if not unclosed:
            yield piece
    if unclosed:
        raise QueryFault(unclosed[-1].start(), f"this {unclosed[-1][0]} is never closed")


def _stage_spans(text: str, start: int, end: int) -> Iterator[tuple[int, int]]:
    for piece in _outer_pieces(text, start, end):
        before = text[start : piece.start()].lower().split()
        # An attribute at the end of a stage is a stage of its own, unless that stage is asking for one.
        is_extract = piece[0][0] == "@" and before and before[-1] not in ("if", "unless", "extract", "|")
        if piece[0] == ">>" or is_extract:
            yield start, piece.start()
            start = piece.start() if is_extract else piece.end()
    yield start, end


class _Reader:
    """Of one stage."""

    def __init__(self, text: str, start: int, end: int) -> None:
        self._text, self._at, self._end = text, start, start + len(text[start:end].rstrip())
        self._take("")

    def stage(self) -> Stage:
        if self._at >= self._end:
            raise self._expected("a selector, an XPath or a step")
        if self._take("css:"):
            return self._css()
        if self._take("xpath:") or _XPATH.match(self._text, self._at, self._end):
            return self._path()
        stage: Stage
        if direction := self._take(_STEP.pattern):
            stage = self._step(cast(Direction, direction.lower()))
        elif self._take(r"nth(?!\S)"):
            stage = Nth(int(self._need(r"-?[1-9][0-9]{0,8}", "a place, such as 1, or -1 for the last")))
        elif self._take(r"match(?=\s*[\"'])"):
            stage = self._match()
        elif self._take(r"extract(?!\S)|(?=@)") is not None:
            what = self._need(rf"@{_NAME}|{'|'.join(EXTRACTS)}", f"{', '.join(EXTRACTS)} or @name")
            stage = Extract(what if what[0] == "@" else what.lower())
        else:
            return self._css()
        if self._at < self._end:
            raise self._expected(f"{', '.join(_CLAUSES)} or >>" if direction else ">> or the end")
        return stage

    def _css(self) -> Css:
        selector = self._text[self._at : self._end]
        scope = ":scope " * selector.startswith(">")
        try:
            _EMPTY.select(scope + selector)
        except (ValueError, RecursionError) as error:
            found = re.search(r'": ([^"]*) at position (\d+)$', str(error))
            cause, at = (found[1], int(found[2]) - len(scope)) if found else (str(error), 0)
            hint = next((f". {hint}" for sign, hint in _CSS_HINTS.items() if sign in selector), "")
            raise QueryFault(self._at + at, f"this is not a CSS selector: {cause}{hint}") from None
        return Css(scope + selector)

    def _path(self) -> Path:
        expression = self._text[self._at : self._end]
        try:
            dom.XPath(expression)
        except ValueError as error:
            found = re.search(r" at offset (\d+)", str(error))
            cause = str(error).replace(found[0], "") if found else str(error)
            at = int(found[1]) if found else len(expression) * ("at the end" in cause)
            raise QueryFault(self._at + at, f"this is not an XPath: {cause}") from None
        for used in re.finditer(rf"{_QUOTED}|(\$)|([^\W\d][\w-]*(?::[\w-]+)?)\s*\(", expression):
            if used[1] or (used[2] and not _is_known(used[2])):
                cause = "variables" if used[1] else f"function {used[2]}"
                raise QueryFault(self._at + used.start(), f"XPath has no {cause} here")
        return Path(expression)

    def _match(self) -> Match:
        start = self._at + 1
        try:
            return Match(re.compile(self._need(_QUOTED, "a pattern in quotes")[1:-1]))
        except (re.error, OverflowError, RecursionError) as error:
            at, cause = getattr(error, "pos", 0) or 0, getattr(error, "msg", error)
            raise QueryFault(start + at, f"this is not a regular expression: {cause}") from None

    def _step(self, direction: Direction) -> Step:
        test, tests, distance = self._test(), dict[str, Test](), None
        while clause := (self._take(r"(keep|until|within)\b") or "").lower():
            if clause == "within":
                distance = int(self._need(r"[1-9][0-9]{0,8}", "a distance of 1 or more"))
            else:
                tests[clause] = self._test()
        return Step(direction, test, tests.get("keep"), tests.get("until"), distance)

    def _test(self) -> Test:
        excludes, names, filters = bool(self._take(r"not\s")), [], []
        any_name = rf"(?!(?:{'|'.join(_CLAUSES)})(?![\w.:-]))[^\W\d][\w:-]*|\*"
        name = self._need(any_name, "an element's name") if excludes else self._take(any_name)
        while name:
            names.append(name.lower())
            name = self._take("[,|]") and self._need(any_name, "an element's name")
        while word := self._take(r"(if|unless)\b"):
            filters.append(self._filter(word.lower() == "if"))
        return Test(frozenset(() if "*" in names else names), excludes, tuple(filters))

    def _filter(self, is_wanted: bool) -> Filter:
        query = Query(())
        if attribute := self._take(f"@{_NAME}"):
            query = Query((Extract(attribute),))
        elif self._text.startswith("(", self._at, self._end):
            close = next(_outer_pieces(self._text, self._at, self._end))
            query, self._at = _query(self._text, self._at + 1, close.start()), close.end()
            self._take("")
        if not (words := self._take(_QUOTED)) and not query.stages:
            raise self._expected("words in quotes, an @attribute or a query in brackets")
        return Filter(query, folded((words or "")[1:-1]), is_wanted)

    def _take(self, pattern: str) -> str | None:
        """Also passes the space after it."""
        found = re.compile(rf"({pattern})\s*", re.IGNORECASE).match(self._text, self._at, self._end)
        if not found:
            return None
        self._at = found.end()
        return found[1]

    def _need(self, pattern: str, wording: str) -> str:
        if not (found := self._take(pattern)):
            raise self._expected(wording)
        return found

    def _expected(self, wording: str) -> QueryFault:
        rest = self._text[self._at : self._end].split()
        return QueryFault(
            self._at, f"expected {wording}, but found {repr(rest[0][:40]) if rest else 'nothing'}"
        )


def _is_known(function: str) -> bool:
    """The library finds this out only when it reaches the call, which on the laptop it never would."""
    try:
        _EMPTY.xpath(f"{function}()")
    except (ValueError, TypeError) as error:
        return function in ("and", "or", "div", "mod") or "unknown function" not in str(error)
    return True
