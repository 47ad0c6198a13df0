"""Three SSIs as separate processes, over the Python manual and MediaWiki."""

import json
import threading
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import pytest

from artour import UserError
from tests.support.apps.mediawiki import mediawiki
from tests.support.browser import chromium
from tests.support.origin import HTML, Origin
from tests.support.pdf import pdf_of
from tests.support.peers import make_peers, wait_for_peers, with_peers
from tests.support.processes import World, wait_until
from tests.support.programs import need

MANUAL = "/usr/share/doc/python3.11/html"


@pytest.fixture(scope="module")
def fleet(tmp_path_factory, authority):
    with closing(World(tmp_path_factory.mktemp("fleet"), authority)) as world:
        (csi, home), docs, wiki = world.pair(), world.ssi(), world.ssi()
        make_peers(
            (home, "home", ["home.test"]), (docs, "docs", ["python.test"]), (wiki, "wiki", ["127.0.0.1"])
        )
        yield SimpleNamespace(csi=csi, home=home, docs=docs, wiki=wiki)


def ask(csi, text, **options):
    return csi.call("query.wait", id=csi.call("query.run", text=text, **options)["id"])


def found(shown):
    return [page["url"] for page in shown["answer"]["pages"] if page["is_found"]]


def chain(origin, length=6):
    """Pages that lead from home.test through python.test and back. The third waits until it is let go."""
    reached, let_go = threading.Event(), threading.Event()

    def page(asked):
        number = int(asked.path[1:]) if asked.path[1:].isdigit() else -1
        if number == 3:
            reached.set()
            let_go.wait(60)
        after = (number + 1) % length
        link = origin.url(f"/{after}", "python.test" if after else "home.test")
        return 200, HTML, f'<title>Page {number}</title><p>buoy <a href="{link}">next</a>'

    origin.fallback = page
    text = (
        f'SELECT {{"buoy"}} START {origin.url("/0", "home.test")} WHERE DOC_OF(START) (L|G)*20 DOC_OF("buoy")'
    )
    return text, reached, let_go


def test_the_distributed_answer_equals_the_single_one(fleet, plain_origin, tmp_path):
    need(f"{MANUAL}/index.html", "python3.11-doc")

    def manual(asked):
        file = Path(MANUAL + asked.path)
        return (200, HTML, file.read_bytes()) if file.is_file() else (404, HTML, b"")

    plain_origin.fallback, portal = manual, plain_origin.url("/portal", "home.test")
    tutorial = plain_origin.url("/tutorial/index.html", "python.test")
    with mediawiki(tmp_path / "wiki") as wiki:
        wiki.write_all(
            {
                "Tour": f"* [[Scripts|Tour of scripts]]\n* [{portal} Tour portal]",
                "Scripts": f"== Logs ==\nA generator reads them. [[Tour]]. [{tutorial} Tour of Python]",
            }
        )
        plain_origin.serve("/portal", f'<a href="{wiki.url}/index.php?title=Tour">Tour</a>')
        text = f"""SELECT {{ "generator*", "tour" }} START {portal} WHERE DEFINE Tour AS LINK("tour");
            DOC_OF(START) Tour*4·LINK("classes")*1 DOC_OF("generator*")"""
        spread = ask(fleet.csi, text)
        try:
            with_peers(fleet.docs, lambda records: records.set_our_sites("home", []))
            with_peers(fleet.wiki, lambda records: records.set_our_sites("home", []))
            wait_until(lambda: not any(r.peer.sites for r in with_peers(fleet.home, lambda r: r.all())))
            single = ask(fleet.csi, text)
        finally:
            with_peers(fleet.docs, lambda records: records.set_our_sites("home", ["python.test"]))
            with_peers(fleet.wiki, lambda records: records.set_our_sites("home", ["127.0.0.1"]))
            wait_until(lambda: all(r.peer.sites for r in with_peers(fleet.home, lambda r: r.all())))
    assert spread["answer"]["peers"].keys() == {"docs", "wiki"} and not single["answer"]["peers"]
    assert spread["answer"] | {"peers": {}} == single["answer"]
    assert not spread["answer"]["cut_short"] and not spread["answer"]["lost_peers"]
    assert f"{wiki.url}/index.php/Scripts" in found(spread)
    assert tutorial.replace("index", "classes") in found(spread)


def test_a_peer_killed_mid_query_is_named_and_the_answer_is_whole(fleet, plain_origin):
    text, reached, let_go = chain(plain_origin)
    number = fleet.csi.call("query.run", text=text)["id"]
    assert reached.wait(30)
    fleet.docs.kill()
    let_go.set()
    shown = fleet.csi.call("query.wait", id=number)
    fleet.docs.start()
    assert [url.rpartition("/")[2] for url in found(shown)] == list("012345")
    assert "The peer docs was lost" in shown["note"] and not shown["answer"]["cut_short"]
    wait_for_peers(fleet.home)
    assert ask(fleet.csi, text)["answer"]["peers"] == {"docs": 5}


def test_cancelling_stops_the_peer_and_no_cookie_reaches_it(fleet, plain_origin):
    url = plain_origin.url("/in", "python.test")
    plain_origin.serve("/in", "in", {**HTML, "Set-Cookie": "session=secret"})
    fleet.csi.navigate(url, {"Cookie": "session=secret"})
    text, reached, let_go = chain(plain_origin)
    number = fleet.csi.call("query.run", text=text)["id"]
    assert reached.wait(30)
    fleet.csi.call("query.delete", id=number)
    # The peer hangs up on the site that is keeping it waiting.
    assert plain_origin.requests("/3")[0].handler.connection.recv(1) == b""
    let_go.set()
    assert [each.path for each in plain_origin.asked if each.headers["Cookie"]] == ["/in"]
    assert not plain_origin.requests("/4") and number not in [q["id"] for q in fleet.csi.call("query.all")]


def test_with_no_link_a_query_waits_or_reads_the_saved_pages(fleet, plain_origin, tmp_path):
    csi, file = fleet.csi, tmp_path / "tides.query"
    start = plain_origin.serve("/", '<title>Port</title><a href="/a">A</a> <a href="/b">B</a>')
    saved = plain_origin.serve("/a", "<title>A</title><h1>Tables</h1><p>Tide at noon \x1b[2J")
    other = plain_origin.serve("/b", "<title>B</title>No tide")
    csi.navigate(start), csi.navigate(saved)
    file.write_text(f'SELECT {{"tide"}}\r\nSTART {start}\r\nWHERE DOC_OF(START) L DOC_OF("tide")', "utf-16")
    csi.cut()
    try:
        assert csi.run("query", "run", file, "--saved").stdout.splitlines() == [
            f"- Port <{start}>",
            f"  * A <{saved}>",
            "    | Tables > Tide at noon  [2J",
            "Found 1 page among the 2 read. 1 could not be read.",
            f"Not read: {other}: It is not saved on this laptop.",
        ]
        waiting = json.loads(csi.run("query", "find", "tide", start, "--json").stdout)
        assert waiting["state"] == "queued" and not plain_origin.requests("/b")
    finally:
        csi.reconnect()
    assert found(csi.call("query.wait", id=waiting["id"])) == [saved, other]
    assert [entry["state"] for entry in csi.entries() if entry["id"] == waiting["entry_id"]] == ["done"]


def test_a_faulty_query_is_never_queued_and_a_dead_start_fails(fleet, plain_origin):
    before = fleet.csi.call("query.all")
    with pytest.raises(UserError, match="line 2, column 1: expected"):
        fleet.csi.call("query.run", text='SELECT {"a"}\nSTRAT http://site.test/')
    with pytest.raises(UserError, match="pages must be a whole number from 1 to 20,000, not 0"):
        fleet.csi.call("query.run", text="", limits={"pages": 0})
    assert fleet.csi.call("query.all") == before
    untitled = plain_origin.serve("/untitled", '<a href="/gone">on</a>')
    moved = plain_origin.serve("/moved", "", {"Location": untitled}, status=301)
    shown = ask(fleet.csi, fleet.csi.call("query.write", words="a", url=moved))
    assert (shown["state"], shown["note"]) == ("done", "Found 0 pages among the 1 read. 1 could not be read.")
    shown = ask(fleet.csi, fleet.csi.call("query.write", words="a", url=plain_origin.url("/gone")))
    assert shown["state"] == "failed" and "status 404" in shown["note"]


def test_pdfs_and_plain_text_are_searched(fleet, plain_origin):
    as_pdf = {"Content-Type": "application/pdf"}
    urls = [
        plain_origin.serve("/a", pdf_of("Pilot book", "Keep north.", "Cross at high", "water only."), as_pdf),
        plain_origin.serve("/b", "High\r\nwater: noon", {"Content-Type": "text/plain"}),
        plain_origin.serve("/c", "%PDF-1.4 high water, cut short", as_pdf),
    ]
    start = plain_origin.serve("/", "".join(f'<a href="{url}">on</a>' for url in urls))
    answer = ask(fleet.csi, fleet.csi.call("query.write", words='"high water"', url=start))["answer"]
    assert [(page["title"], page["hits"][0]["text"]) for page in answer["pages"][1:]] == [
        ("Pilot book", "Cross at high water only."),
        ("", "High water: noon"),
    ]
    assert answer["failures"] == [[urls[2], "It is application/pdf, and no text can be read from it."]]


def test_the_form_gives_a_tree_whose_pages_can_be_queued(fleet, tmp_path):
    with closing(Origin()) as origin, chromium(fleet.csi, tmp_path / "browser") as context:
        start = origin.serve("/", '<title>Port</title><a href="/a">A</a>')
        hit = origin.serve("/a", "<title>&lt;b>A</title><p>Tide &lt;img src=x> tables")
        page = context.pages[0]
        page.goto("http://artour.web.express/queries/")
        page.get_by_text("Write a query").click()
        page.get_by_label("Query", exact=True).fill("SELECT </textarea>")
        page.get_by_role("button", name="Run").click()
        assert "line 1, column 8" in page.get_by_role("alert").inner_text()
        assert page.get_by_label("Query", exact=True).input_value() == "SELECT </textarea>"
        page.fill("[name=words]", "tables tide")
        page.fill("[name=url]", start)
        page.get_by_role("button", name="Find", exact=True).click()
        assert page.locator(".tree li li .hit").inner_text() == "Tide <img src=x> tables"
        page.get_by_role("button", name="Queue <b>A").click()
        wait_until(lambda: hit in [entry["url"] for entry in fleet.csi.entries()])
