"""The examples, and the API that they use, through a real pair."""

import pytest

from artour import Client, UserError
from artour.web import Node, Page, Parts, Text, Texts, Web
from examples import bacon, comics
from tests.support.processes import ROOT

GIF = {"Content-Type": "image/gif"}


@pytest.fixture
def web(csi):
    return Web(Client(csi.data))


def syndicate(origin):
    for name in "Gulls", "Knots":
        banner = '<a href="/shop"><img src="/banner.gif"></a>'
        origin.serve(
            f"/{name}/", f'<h1>{name}</h1>{banner}<a href="archive/"><img src="archive/0412.gif"></a>'
        )
        origin.serve(f"/{name}/archive/0412.gif", f"GIF89a{name}", GIF)
    strips = (
        '<a href="Gulls/"><img src="logo.gif">Gulls</a> <a href="Gone/">Gone</a> <a href="Knots/">Knots</a>'
    )
    return origin.serve("/", f'<table><tr><td><ul><a href="/shop">Shop</a></ul><tr><td><ul>{strips}</table>')


def test_the_comic_reader_gives_two_sites_one_interface(web, origin, plain_origin, tmp_path, capsys):
    gallery = origin.serve(
        "/", '<section><h2>Comics</h2><a href="/reef">Reef</a></section><a href="/about">Us</a>'
    )
    origin.serve("/reef", '<meta property="og:image" content="/9.gif"><figure><figcaption>../Reef</figure>')
    origin.serve("/9.gif", "GIF89aReef", GIF)
    comics.main(tmp_path, f"syndicate={syndicate(plain_origin)}", f"gallery={gallery}", web=web)
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {
        "Gulls-0412.gif": "GIF89aGulls",
        "Knots-0412.gif": "GIF89aKnots",
        "Reef-9.gif": "GIF89aReef",
    }
    assert "Gone/: The site answered with status 404: it has no such page." in capsys.readouterr().out
    assert not plain_origin.requests("/banner.gif")


def test_the_comic_reader_as_a_recipe(csi, plain_origin, tmp_path):
    csi.run(
        "recipe", "run", ROOT / "examples/comics.toml", f"site={syndicate(plain_origin)}", "--files", tmp_path
    )
    assert sorted(path.read_text() for path in tmp_path.iterdir()) == ["GIF89aGulls", "GIF89aKnots"]


def test_the_bacon_game_finds_the_shortest_chain(web, plain_origin, capsys):
    casts = {"F1": "AB", "F2": "BC", "F3": "CD", "F4": "DE", "F5": "BGH", "F6": "HE", "F7": "YZ"}

    def listed(names):
        return "<ul>" + "".join(f'<li><a href="/{name}">{name}</a> -- a role' for name in names) + "</ul>"

    for film, cast in casts.items():
        plain_origin.serve(
            f"/{film}", f"<h1>{film}</h1><h2>Actors</h2>{listed(cast)}<h2>Crew</h2>{listed('E')}"
        )
    for actor in set("".join(casts.values())):
        films = [film for film, cast in casts.items() if actor in cast]
        plain_origin.serve(f"/{actor}", f"<h1>{actor}</h1><h2>Films</h2>{listed(films)}")
    for first, last in "AE", "EA", "AA", "AZ":
        bacon.main(plain_origin.url(f"/{first}"), plain_origin.url(f"/{last}"), web)
    assert capsys.readouterr().out.splitlines() == [
        *("A > F1 > B > F5 > H > F6 > E", "E > F6 > H > F5 > B > F1 > A", "A", "No films join them.")
    ]


def test_objects_are_read_from_saved_copies_when_the_link_is_down(csi, web, plain_origin):
    class Day(Node):
        name = Text("th")
        heights = Texts("td")

    class Tides(Page):
        days = Parts("tr", Day)

    plain_origin.serve("/tides", "<table><tr><th>Mon<td>4.1<td>0.9<tr><th>Tue<td>4.3</table>")
    url = plain_origin.serve("/old", "", {"Location": "/tides"}, 301)
    assert web.fetch(url).url == plain_origin.url("/tides")
    csi.cut()
    assert [(day.name, day.heights) for day in Tides(web, url).days] == [
        ("Mon", ["4.1", "0.9"]),
        ("Tue", ["4.3"]),
    ]
    with pytest.raises(UserError, match=r"/other: \w+"):
        web.fetch(plain_origin.url("/other"))
    assert not csi.entries()
    with pytest.raises(UserError, match="column 4: this \\[ is never closed"):
        Text("img[alt")
