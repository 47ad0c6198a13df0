"""For users' own applications: pages fetched through artour, queried, and wrapped as objects. See docs/recipes.md."""

import base64
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Self, overload

from artour.client import Client
from artour_core.hypertext.tree.source import Item, Source
from artour_core.hypertext.tree.stages import Query
from artour_core.hypertext.tree.syntax import QueryFault, query_of
from csi.errors import UserError
from wire_protocol.failures import status_sentence

__all__ = ["Link", "Links", "Node", "Page", "Parts", "Reply", "Text", "Texts", "Web"]

_FETCHES_AT_ONCE = 6


@dataclass(frozen=True)
class Reply:
    """A site's answer, with its whole body."""

    url: str
    """After any redirects."""
    status: int
    headers: dict[str, str]
    """By their names in lower case."""
    body: bytes = field(repr=False)


class Web:
    """Fetches pages for a script through the CSI, so that they use its link, cache and cookies."""

    def __init__(self, client: Client | None = None, *, saved: bool = False) -> None:
        """With `saved`, only the copies on this laptop are read."""
        self.client, self._saved = client or Client(), saved

    def fetch(self, url: str) -> Reply:
        """Returns the site's reply. Raises UserError if there is none, or if it is an error."""
        reply = self.client.web.fetch(url=url, saved=self._saved)
        if reply["status"] >= 300:
            raise UserError(f"{url}: {status_sentence(reply['status'])}")
        return Reply(reply["url"], reply["status"], reply["headers"], base64.b64decode(reply["body"]))

    def load(self, pages: Iterable["Page"]) -> None:
        """Fetches pages several at a time, which spares round trips. One that fails raises when it is used."""

        def load_one(page: Page) -> None:
            with suppress(UserError):
                page.find("")

        # A CSI that is not running is opened by one call at a time.
        with ThreadPoolExecutor(_FETCHES_AT_ONCE if self.client.data.is_in_use("csi") else 1) as pool:
            list(pool.map(load_one, pages))


class Node:
    """A place in a page, from which queries start. A faulty one raises UserError."""

    def __init__(self, web: Web, source: Source, item: Item) -> None:
        self.web, self._found = web, (source, item)

    def _place(self) -> tuple[Source, Item]:
        return self._found

    def find(self, query: str) -> list["Node"]:
        source, item = self._place()
        return [Node(self.web, source, each) for each in _query(query).run(source, item)]

    def texts(self, query: str) -> list[str]:
        return _query(query).texts(*self._place())

    def text(self, query: str = "") -> str:
        """Returns the text of the first match, or with no query the node's own. It is empty if there is none."""
        return next(iter(self.texts(query)), "")

    def links(self, query: str = "a") -> list[str]:
        return _query(query).links(*self._place())


class Page(Node):
    """A page as an object, fetched when it is first queried. A subclass declares fields such as Text and Links."""

    def __init__(self, web: Web, url: str) -> None:
        self.web, self.url = web, url

    @cached_property
    def reply(self) -> Reply:
        return self.web.fetch(self.url)

    @cached_property
    def _source(self) -> Source:
        try:
            return Source(self.reply.url, self.reply.body, self.reply.headers.get("content-type", ""))
        except ValueError as error:
            raise UserError(f"{self.url}: {error}") from None

    def _place(self) -> tuple[Source, Item]:
        return self._source, self._source.root

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Page) and other.url == self.url

    def __hash__(self) -> int:
        return hash(self.url)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.url!r})"


class _Field[T]:
    """An attribute whose value is a query's. The query is checked where the class is defined, and run once."""

    def __init__(self, query: str, take: Callable[[Node], T]) -> None:
        _query(query)
        self._take = take

    def __set_name__(self, owner: type, name: str) -> None:
        self._name = name

    @overload
    def __get__(self, node: None, owner: type) -> Self: ...
    @overload
    def __get__(self, node: Node, owner: type) -> T: ...
    def __get__(self, node: Node | None, owner: type) -> Self | T:
        if node is None:
            return self
        value = vars(node)[self._name] = self._take(node)
        return value


class Text(_Field[str]):
    """A field that holds the text of the query's first match."""

    def __init__(self, query: str) -> None:
        super().__init__(query, lambda node: node.text(query))


class Texts(_Field[list[str]]):
    """A field that holds the text of each match."""

    def __init__(self, query: str) -> None:
        super().__init__(query, lambda node: node.texts(query))


type Kind[N] = type[N] | Callable[[], type[N]]
"""A class, or a function that gives one which is defined further on."""


class Links[P: Page](_Field[list[P]]):
    """A field that holds the pages that the matches link to."""

    def __init__(self, query: str, kind: Kind[P]) -> None:
        super().__init__(query, lambda node: [_class(kind)(node.web, url) for url in node.links(query)])


class Link[P: Page](_Field[P | None]):
    """A field that holds the page that the first match links to, if there is one."""

    def __init__(self, query: str, kind: Kind[P]) -> None:
        super().__init__(
            query, lambda node: next((_class(kind)(node.web, url) for url in node.links(query)), None)
        )


class Parts[N: Node](_Field[list[N]]):
    """Each match as an object with fields of its own, such as a row of a table."""

    def __init__(self, query: str, kind: Kind[N]) -> None:
        super().__init__(
            query, lambda node: [_class(kind)(node.web, *each._place()) for each in node.find(query)]
        )


def _class[N](kind: Kind[N]) -> type[N]:
    return kind if isinstance(kind, type) else kind()


def _query(text: str) -> Query:
    try:
        return query_of(text) if text else Query(())
    except QueryFault as fault:
        raise UserError(f"In the query {text[:200]!r}, {fault}") from None
