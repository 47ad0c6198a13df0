"""From a query's text to its plan. Whatever is wrong with a query is found here, before it is sent."""

import re

from lark import Token, Tree

from artour_core.hypertext.urls import Base
from artour_core.jobs.query.patterns import Keyword, Pattern
from artour_core.jobs.query.plan import LinkTest, Move, Onward, Plan, Search
from artour_core.jobs.query.syntax import QueryError, parse_tree

MAX_REPEATS = 100
MAX_STATES = 500
MAX_PATTERNS = 100

type _Part = Tree[Token] | Token
_BETWEEN_WORDS = re.compile(r"(?<!\d),|,(?!\d)|[;，、；]")
_PUNCTUATION = ".:!?()[]{}'‘’¿¡。…"


def plan_of(text: str) -> Plan:
    """Raises QueryError."""
    return _Compiler().compile(parse_tree(text))


def terms_in(words: str) -> list[str]:
    """Words that are in quotes together are a phrase. Punctuation round the others only sets them apart."""
    terms = []
    for phrase, bare in re.findall(r'"([^"]*)"|([^\s"]+)', re.sub("[“„”«»]", '"', words)):
        parts = [phrase] if phrase else [part.strip(_PUNCTUATION) for part in _BETWEEN_WORDS.split(bare)]
        terms += [" ".join(part.split()) for part in parts if phrase.strip() or re.search(r"[\w*]", part)]
    return terms


def simple_query(words: str, url: str, links: int, *, leaves_host: bool) -> str:
    """Finds the pages with all of the words."""
    terms = ", ".join(f'"{term}"' for term in terms_in(words))
    start = url if not re.search(r'[\s,;"“”]', url) else '"{}"'.format(url.replace('"', "%22"))
    step = "(L|G)" if leaves_host else "L"
    return f"SELECT {{ {terms} }}\nSTART {start}\nWHERE\n  DOC_OF(START) {step}*{links} DOC_OF({terms});\n"


class _Compiler:
    """Walks a query's syntax tree, checks it, and builds its plan."""

    def __init__(self) -> None:
        self._plan = Plan()
        self._names: dict[str, tuple[str, Keyword]] = {}
        self._patterns: set[Pattern] = set()

    def compile(self, query: Tree[Token]) -> Plan:
        selection, starts, *statements = _trees(query)
        for definition in (each for each in statements if each.data == "definition"):
            self._define(_tokens(definition)[0], _trees(definition)[0])
        self._plan.selected = sorted(self._keyword(_tokens(selection)), key=lambda pattern: pattern.text)
        self._plan.starts = sorted({_address(token) for token in _tokens(starts)})
        traversals = [each for each in statements if each.data == "traversal"]
        if not traversals:
            cause = 'nothing leads on from here. After WHERE, write a path such as DOC_OF(START) L*2 DOC_OF("word")'
            raise QueryError.at(_tokens(starts)[0], cause)
        self._check_reached([(each, *self._traverse(each)) for each in traversals])
        return self._plan

    def _define(self, name: Token, meaning: Tree[Token]) -> None:
        if name.lower() in (*self._names, "l", "g"):
            raise QueryError.at(name, f"{name} has a meaning already")
        self._names[name.lower()] = meaning.data.upper(), self._keyword(_tokens(meaning))

    def _look_up(self, name: Token, kind: str) -> Keyword:
        if name.lower() not in self._names:
            raise QueryError.at(name, f'{name} is not defined. Add DEFINE {name} AS {kind}("words")')
        defined_as, keyword = self._names[name.lower()]
        if defined_as != kind:
            raise QueryError.at(name, f"{name} is a {defined_as}, and a {kind} is needed here")
        return keyword

    def _keyword(self, terms: list[Token]) -> Keyword:
        patterns: set[Pattern] = set()
        for term in terms:
            if term.type == "TEXT" and not term[1:-1].strip():
                raise QueryError.at(term, 'there is nothing in these quotes. "*" matches anything')
            patterns |= {Pattern.of(term[1:-1])} if term.type == "TEXT" else self._look_up(term, "KEYWORD")
            self._patterns |= patterns
            if len(self._patterns) > MAX_PATTERNS:
                raise QueryError.at(term, f"a query can look for at most {MAX_PATTERNS} different words")
        return frozenset(patterns)

    def _traverse(self, traversal: Tree[Token]) -> tuple[Keyword | None, Keyword]:
        """Returns the keyword that it leaves from, which is None for START, and the one that it finds."""
        plan, path = self._plan, traversal.children[1]
        (left, *left_terms), (right, *right_terms) = (_tokens(_trees(traversal)[at]) for at in (0, -1))
        if right_terms[0].type == "START":
            raise QueryError.at(right_terms[0], "a path begins at START, and ends at words to look for")
        if left_terms[0].type == "START":
            source, state = None, plan.new_state(0)
            if left.type == "SUBGRAPH_OF":
                plan.moves.append(Move(state, "L", state))
        else:
            source, state = self._keyword(left_terms), plan.new_state()
            plan.onwards.append(Onward(source, state, left.type == "SUBGRAPH_OF"))
        end = plan.new_state(state if path is None else self._path(path, state))
        if right.type == "SUBGRAPH_OF":
            plan.moves.append(Move(end, "L", end))
        plan.searches.append(search := Search(end, self._keyword(right_terms)))
        return source, search.keyword

    def _path(self, part: _Part, state: int) -> int:
        """Adds the moves that lead on from `state`, and returns the state in which they end."""
        plan = self._plan
        if len(plan.skips) > MAX_STATES:
            raise QueryError.at(_first(part), f"the paths come to over {MAX_STATES} steps. Repeat less")
        if isinstance(part, Token) or part.data == "link":
            plan.moves.append(move := Move(state, self._test(part), plan.new_state()))
            return move.target
        if part.data == "choice":
            return plan.new_state(*[self._path(each, state) for each in part.children])
        if part.data == "sequence":
            for each in part.children:
                state = self._path(each, state)
            return state
        count = _tokens(part)[-1]
        if int(count) > MAX_REPEATS:
            raise QueryError.at(count, f"a step can be repeated at most {MAX_REPEATS} times")
        for _ in range(int(count)):
            state = plan.new_state(state, self._path(part.children[0], state))
        return state

    def _test(self, part: _Part) -> LinkTest:
        if not isinstance(part, Token):
            return self._keyword(_tokens(part))
        return "L" if part in ("L", "l") else "G" if part in ("G", "g") else self._look_up(part, "LINK")

    def _check_reached(self, traversals: list[tuple[Tree[Token], Keyword | None, Keyword]]) -> None:
        reached: set[Keyword | None] = {None}
        for _ in traversals:
            reached |= {found for _, source, found in traversals if source in reached}
        for traversal, source, _ in traversals:
            if source not in reached:
                term = _tokens(_trees(traversal)[0])[1]
                raise QueryError.at(term, f"no path from START ends at {term}, so none can begin there")


def _address(token: Token) -> str:
    text = token[1:-1] if token.type == "TEXT" else str(token)
    if not re.match("https?://", text, re.IGNORECASE) or not (url := Base("http://invalid/").resolve(text)):
        raise QueryError.at(token, f"{text[:80]!r} is not a Web address. One begins with http:// or https://")
    return url


def _trees(tree: Tree[Token]) -> list[Tree[Token]]:
    return [child for child in tree.children if isinstance(child, Tree)]


def _tokens(tree: Tree[Token]) -> list[Token]:
    return [child for child in tree.children if isinstance(child, Token)]


def _first(part: _Part) -> Token:
    return part if isinstance(part, Token) else _first(part.children[0])
