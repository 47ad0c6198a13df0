"""What users write: recipes, tree queries, shipped queries, views and searches."""

import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

from artour_core.hypertext.tree.source import Source
from artour_core.hypertext.tree.syntax import QueryFault, query_of
from artour_core.jobs.query.language import plan_of
from artour_core.jobs.query.syntax import QueryError
from artour_core.jobs.recipe.messages import Spec
from artour_core.jobs.recipe.recipe import recipe_of
from artour_core.jobs.view.conditions import Facts
from artour_core.jobs.view.files import read_view_file
from artour_core.jobs.view.scope import region_of
from artour_core.search.question import question_in
from tests.fuzz.target import target

EXAMPLES = Path(__file__).parents[2] / "examples"
SOURCE = Source(
    "https://site.test/",
    b"<h1 id=t>Tides</h1><!--c--><table><tr><td>1<td><ul><li><a href=/a><img src=archive.png>A</a></table><pre> x",
    "text/html",
)


@contextmanager
def refusing_with(kind):
    """A subclass, such as UnicodeError for ValueError, is not a message that was written for the user."""
    try:
        yield
    except kind as error:
        if type(error) is not kind:
            raise


@target(
    *(path.read_bytes() for path in sorted(EXAMPLES.glob("*.toml"))),
    'start = ["a.test/{n}?q={q}"]\nevery = "2h"\nkey = "t"\neach = "li"\nnext = "a"\nfields.t = "h1"\n'
    'parameters = {n = [1, 2], q = "x"}\n[limits]\npages = 5\nseconds = 1.5\n',
)
def recipe(data):
    try:
        recipe_of(Spec(data.decode(errors="replace")))
    except ValueError as error:
        assert str(error).startswith("line ")


@target(
    "down table >> down tr >> nth 1 >> down ul >> down a",
    'down a >> down img if @src "archive" >> @src',
    "td:nth-child(2) > ul a[href^='/'] >> up td >> back td >> text",
    "//a[contains(., 'A')]/@href",
    r'h1 >> match "T(\w+)"',
)
def tree_query(data):
    query = None
    with refusing_with(QueryFault):
        query = query_of(data.decode(errors="replace"))
    if query:
        with refusing_with(ValueError):
            query.texts(SOURCE)
            query.links(SOURCE)


@target(
    'SELECT { "*a*", "b" } START https://a.test, "b.test" WHERE DEFINE K AS LINK("x"); DEFINE D AS KEYWORD("*a*");'
    'DOC_OF(START) K DOC_OF(D); DOC_OF(D) (G·L*2|L)*1 SUBGRAPH_OF("b");'
)
def shipped_query(data):
    with suppress(QueryError):
        plan_of(data.decode(errors="replace"))


@target(
    'around = "https://a.test/t"\ncontent = 85\nlanguages = ["pt"]\nafter = 2026-01-01\nbefore = 2027-01-01\n'
    '[[any]]\nplace = [-3.7, -38.5]\nkm = 200\n[[any]]\naround = "b.test"\nlinks = 2\n',
    'hosts = "a.test"\nunder = ["a.test/x/"]\ntypes = "pdf"\nstarts = "a.test"\n'
    '[[all]]\naddress = "192.0.2.1"\nnetwork = 2\n[[all]]\nwords = ["tide"]\ncontent = 5\n',
)
def view(data):
    with tempfile.NamedTemporaryFile(buffering=0) as file:
        file.write(data)
        try:
            scope, _ = read_view_file(Path(file.name))
        except ValueError:
            return
    region = region_of(scope)
    region.has(Facts("https://a.test/x/y"), {})
    assert region.includes(region) is not False


@target('"spring tide" -neap OR ebb* site:a.test lang:pt type:pdf after:2026-01-01 before:2027-01-01')
def search(data):
    with refusing_with(ValueError):
        question_in(data.decode(errors="replace"))
