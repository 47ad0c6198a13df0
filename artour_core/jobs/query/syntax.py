"""The query language's grammar, and errors that say where it was broken."""

import re
from functools import cache

from lark import Lark, Token, Tree, UnexpectedCharacters, UnexpectedToken

MAX_QUERY_CHARS = 20_000

_GRAMMAR = r"""
query: _SELECT selection _START starts _WHERE (statement _END)* statement?
selection: _OPEN_SET _terms _CLOSE_SET | _terms
starts: (URL | TEXT) (_COMMA? (URL | TEXT))* _END?
_terms: (TEXT | NAME) (_COMMA (TEXT | NAME))*
_texts: _OPEN TEXT (_COMMA TEXT)* _CLOSE

?statement: definition | traversal
definition: _DEFINE NAME _AS (link | keyword)
link: _LINK _texts
keyword: _KEYWORD _texts
traversal: scope [choice] scope
scope: (DOC_OF | SUBGRAPH_OF) _OPEN (START | _terms) _CLOSE

?choice: sequence (_OR sequence)*
?sequence: repeat (_THEN? repeat)*
?repeat: step | step STAR COUNT -> repeated
?step: NAME | link | _OPEN choice _CLOSE

_SELECT.2: /select\b/i
_START.2: /start\b/i
START.2: /start\b/i
_WHERE.2: /where(?!\S)/i
_DEFINE.2: /define\b/i
_AS.2: /as\b/i
_LINK.2: /link\b/i
_KEYWORD.2: /keyword\b/i
DOC_OF.2: /doc_of\b/i
SUBGRAPH_OF.2: /subgraph_of\b/i
NAME: /[^\W\d]\w*/
TEXT.2: /["“„”][^"“”\n]*["“”]|['‘’][^'‘’\n]*['‘’]/
URL: /(?!(?i:where)\b)[^\s,;"“”]+/
COUNT: /[0-9]{1,9}/
STAR: "*" | "∗"
_THEN: /[·.•⋅]/
_OR: "|"
_OPEN: "("
_CLOSE: ")"
_OPEN_SET: "{"
_CLOSE_SET: "}"
_COMMA: ","
_END: ";"
COMMENT.3: /(--|#)[^\n]*/
%ignore /\s+/
%ignore COMMENT
"""
_WORDING = {
    "NAME": "a name",
    "TEXT": "words in quotes",
    "URL": "an address",
    "COUNT": "the most times to repeat it, as in L*3",
    "STAR": "'*'",
    "_THEN": "'·'",
    "_OR": "'|'",
    "_OPEN": "'('",
    "_CLOSE": "')'",
    "_OPEN_SET": "'{'",
    "_CLOSE_SET": "'}'",
    "_COMMA": "','",
    "_END": "';'",
    "$END": "the end",
}
_MAX_NESTING = 20


class QueryError(ValueError):
    def __init__(self, line: int | None, column: int | None, cause: str) -> None:
        super().__init__(f"line {line}, column {column}: {cause}.")

    @classmethod
    def at(cls, token: Token, cause: str) -> "QueryError":
        return cls(token.line, token.column, cause)


def parse_tree(text: str) -> Tree[Token]:
    if len(text) > MAX_QUERY_CHARS:
        raise QueryError(1, 1, f"the query is over the limit of {MAX_QUERY_CHARS:,} characters")
    # A listing copied from print has numbered lines. Blanks take the numbers' place, so that columns stay true.
    lines = [
        re.sub(r"^\s*\d+\.(?!\S)", lambda found: " " * len(found[0]), line) for line in text.splitlines()
    ]
    parser, depth = _parser().parse_interactive("\n".join(lines)), 0
    try:
        for token in parser.iter_parse():
            depth += (token.type == "_OPEN") - (token.type == "_CLOSE")
            if depth > _MAX_NESTING:
                raise QueryError.at(token, f"brackets are nested more than {_MAX_NESTING} deep")
        tree: Tree[Token] = parser.feed_eof()
        return tree
    except UnexpectedCharacters as error:
        line, column, found = error.line, error.column, error.char
    except UnexpectedToken as error:
        line, column, found = error.line, error.column, str(error.token)
    if not found:
        ended = "\n".join(lines).rstrip().split("\n")
        line, column = len(ended), len(ended[-1]) + 1
    elif re.match("[\"“„”'‘’]", found) and "TEXT" in parser.accepts():
        raise QueryError(line, column, "this quotation mark is never closed")
    wanted = sorted({_WORDING.get(name, name.strip("_")) for name in parser.accepts()})
    choices = " or ".join(filter(None, (", ".join(wanted[:-1]), wanted[-1])))
    raise QueryError(
        line, column, f"expected {choices}, but found {repr(found[:40]) if found else 'the end'}"
    )


@cache
def _parser() -> Lark:
    return Lark(_GRAMMAR, start="query", parser="lalr")
