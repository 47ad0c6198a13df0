"""A job that is edited, paused or run again is the same job, and asks its site."""

import pytest

from csi.errors import UserError
from tests.support.origin import HTML
from tests.support.packages import packaged

LONG_FRESH = {**HTML, "Cache-Control": "public, max-age=9999"}
FEED = """<rss><channel><title>Notices</title>
<item><title>Gale at Utsire</title><link>/gale</link><description>&lt;p>Diesel and water&lt;/p></description></item>
<item><title>Regatta</title><link>/regatta</link></item></channel></rss>"""


def recipe(url, fields, every='every = "1d"\nkey = ["port"]'):
    return f'start = "{url}"\neach = "tr"\n{every}\n[fields]\n{fields}'


def rows_after(csi, call, **arguments):
    shown = csi.call("recipe.wait", id=csi.call(call, **arguments)["id"])
    return shown["id"], [tuple(row["cells"].values()) for row in shown["rows"]]


def found_by(csi, call, **arguments):
    answer = csi.call("query.wait", id=csi.call(call, **arguments)["id"])["answer"]
    return [page["url"].rpartition("/")[2] for page in answer["pages"] if page["is_found"]]


def test_an_edited_schedule_is_one_recipe_that_keeps_its_rows(csi, origin):
    url = origin.serve("/", "<table><tr><th>Wick<td>3", LONG_FRESH)
    number, _ = rows_after(csi, "recipe.run", text=recipe(url, 'port = "th"'))
    origin.serve("/", "<table><tr><th>Oban<td>4", LONG_FRESH)
    assert rows_after(csi, "recipe.again", id=number) == (number, [("Oban",), ("Wick",)])
    csi.run("recipe", "pause", number)
    wider = recipe(url, 'height = "td"\nport = "th"')
    assert rows_after(csi, "recipe.edit", id=number, text=wider) == (number, [("4", "Oban"), ("", "Wick")])
    assert [(each["id"], each["is_paused"]) for each in csi.call("recipe.all")] == [(number, True)]
    with pytest.raises(UserError, match="would lose the column 'height'"):
        csi.call("recipe.edit", id=number, text=recipe(url, 'port = "th"'))
    once = recipe(url, 'port = "th"', every="")
    assert rows_after(csi, "recipe.edit", id=number, text=once, drop_columns=True) == (number, [("Oban",)])
    assert [(each["is_scheduled"], each["is_paused"]) for each in csi.call("recipe.all")] == [(False, False)]


def test_the_simple_form_takes_commas_and_an_edited_query_asks_the_site_again(csi, origin):
    url = origin.serve("/port", "<p>Water and diesel", LONG_FRESH)
    text = csi.call("query.write", words="diesel, water.", url=url)
    assert found_by(csi, "query.run", text=text) == ["port"]
    origin.serve("/port", "<p>Water only", LONG_FRESH)
    [query] = csi.call("query.all")
    assert found_by(csi, "query.edit", id=query["id"]) == [] and len(csi.call("query.all")) == 1


def test_a_query_reads_xml_and_follows_its_links(csi, origin):
    origin.fallback = lambda asked: (200, HTML, "<p>Diesel")
    url = origin.serve("/feed", FEED, {"Content-Type": "application/octet-stream"})
    for path, expected in ('LINK("gale")', ["gale"]), ("L*0", ["feed"]):
        text = f'SELECT {{ "diesel" }} START {url} WHERE DOC_OF(START) {path} DOC_OF("diesel");'
        assert found_by(csi, "query.run", text=text) == expected


def test_only_a_package_with_a_schedule_can_be_paused_and_it_is_still_refreshed_on_request(csi, origin):
    packaged(csi, "port", url := origin.serve("/", "Calm"))
    with pytest.raises(UserError, match="no schedule"):
        csi.call("package.pause", name="port")
    packaged(csi, "port", url, every_s=60)
    csi.run("package", "pause", "port")
    origin.serve("/", "Gale")
    assert "1 page changed" in csi.run("package", "refresh", "port").stdout
    assert csi.call("package.progress", name="port")["is_paused"]
