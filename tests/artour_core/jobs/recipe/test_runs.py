"""Recipes through a real pair, from the command, the calls and the pages."""

import csv
import io
import json
import threading
from pathlib import Path

import pytest

from artour import Client, UserError
from tests.support.apps.mediawiki import mediawiki
from tests.support.origin import HTML
from tests.support.processes import ROOT, wait_until
from tests.support.programs import need

MANUAL = "/usr/share/doc/python3.11/html"
PNG = {"Content-Type": "image/png"}


def run(csi, text, **options):
    return csi.call("recipe.wait", id=csi.call("recipe.run", text=text, **options)["id"])


def again(csi, shown):
    return csi.call("recipe.wait", id=csi.call("recipe.again", id=shown["id"])["id"])


def cells(shown):
    return [tuple(row["cells"].values()) for row in shown["rows"]]


def file_of(csi, shown, name):
    Client(csi.data).download("recipe.file", data := io.BytesIO(), id=shown["id"], name=name)
    return data.getvalue()


def test_the_python_manual_as_csv(csi, plain_origin):
    need(f"{MANUAL}/index.html", "python3.11-doc")
    plain_origin.fallback = lambda asked: (200, HTML, Path(MANUAL + asked.path).read_bytes())
    plain_origin.serve("/robots.txt", status=404)
    words = f"manual={plain_origin.url('')}", "chapter=fileformats", "chapter=crypto", "--csv"
    done = csi.run("recipe", "run", ROOT / "examples/python_modules.toml", *words)
    rows = list(csv.DictReader(io.StringIO(done.stdout.removeprefix("\ufeff"))))
    assert [row["module"] for row in rows] == [
        *("csv", "configparser", "tomllib", "netrc", "plistlib", "hashlib", "hmac", "secrets")
    ]
    assert rows[0]["chapter"] == "fileformats" and rows[0]["summary"] == "CSV File Reading and Writing"
    assert rows[0]["source"].endswith("/Lib/csv.py") and "8 rows from 10 pages" in done.stderr
    text = csi.run("recipe", "read", plain_origin.url("/library/netrc.html")).stdout
    assert "\nThe netrc class parses" in text and "Previous topic" not in text


def test_a_wiki_is_read_through_its_links_and_its_feed(csi, tmp_path):
    with mediawiki(tmp_path / "wiki") as wiki:
        table = "{{| class=wikitable\n! Depth\n| {} m\n|}}"
        wiki.write_all(
            {"Ports": "* [[Alpha]]\n* [[Bräu]]", "Alpha": table.format(7), "Bräu": table.format(12)}
        )
        ports = run(
            csi,
            f"""start = "{wiki.url}/index.php?title=Ports"
            follow.port = ".mw-parser-output li a"
            [steps.port.fields]
            port = "h1"
            depth = 'down th if "Depth" >> across td >> match "\\d+"'""",
        )
        feed = f'start = "{wiki.url}/api.php?action=feedrecentchanges&feedformat=atom&hidebots=0"\neach = "//entry"'
        changes = run(csi, f'{feed}\nfields.page = "title"')
    assert cells(ports) == [("Alpha", "7"), ("Bräu", "12")]
    assert ("Main Page",) in cells(changes)


def test_pages_are_followed_once_and_rows_keep_their_order(csi, plain_origin):
    listing = '<li><b>{}</b> <a href="{}">more</a>'.format
    start = plain_origin.serve("/1", listing("A", "/x") + listing("B", "/gone") + '<link rel=next href="/2">')
    plain_origin.serve(
        "/2", listing("C", "/x#top") + "<li><b>D</b>" + listing("E", "/no") + '<link rel=next href="/1">'
    )
    plain_origin.serve("/x", "<p>one<p>two")
    plain_origin.serve("/robots.txt", "User-agent: *\nDisallow: /no")
    text = f"""start = "{start}"\neach = "li"\nnext = "[rel=next]"\nfields.name = "b"\nfollow.more = "a"
        [steps.more]\nfields.text = "p"\nfields.price = ".price"\n"""
    shown = run(csi, text)
    assert [row[:2] for row in cells(shown)] == [
        *(("A", "one\ntwo"), ("B", ""), ("C", "one\ntwo"), ("D", ""), ("E", ""))
    ]
    assert sorted(asked.path for asked in plain_origin.asked) == ["/1", "/2", "/gone", "/robots.txt", "/x"]
    (_, missing), (_, forbidden) = shown["outcome"]["failures"]
    assert "404" in missing and "robots.txt" in forbidden
    assert shown["outcome"]["unmatched"] == ["steps.more.fields.price"]
    assert "limit of 2 pages" in run(csi, text, limits={"pages": 2})["note"]
    cut = run(csi, text, limits={"rows": 2})
    assert len(cut["rows"]) == 2 and "more rows than its limit of 2" in cut["note"]


def test_a_schedule_sends_only_what_is_new_and_keeps_each_days_file(csi, plain_origin):
    def publish(*days):
        plain_origin.serve("/", "".join(f'<li>{day}<img src="/today.png">' for day in days))

    publish("Mon")
    plain_origin.serve("/today.png", b"monday", PNG)
    text = (
        f'start = "{plain_origin.url()}"\nevery = "1d"\neach = "li"\nfields.day = "."\ndownload.chart = "img"'
    )
    shown = run(csi, text)
    assert (
        again(csi, shown)["note"].startswith("0 new rows") and len(plain_origin.requests("/today.png")) == 1
    )
    publish("Tue", "Mon")
    plain_origin.serve("/today.png", status=500)
    assert [list(row["files"].values()) for row in again(csi, shown)["rows"]] == [[], ["today.png"]]
    plain_origin.serve("/today.png", b"tuesday", PNG)
    shown = again(csi, shown)
    assert [day for day, _ in cells(shown)] == ["Tue", "Mon"]
    assert [file_of(csi, shown, *row["files"].values()) for row in shown["rows"]] == [b"tuesday", b"monday"]
    plain_origin.serve("/", status=503)
    assert "status 503" in csi.run("recipe", "again", shown["id"], check=False).stderr
    let_go = threading.Event()
    plain_origin.serve("/", lambda asked: let_go.wait(60) and (200, HTML, "<li>Wed"))
    # Deleting its line in the middle of a run takes neither the rows nor the schedule.
    csi.call("queue.delete", ids=[csi.call("recipe.again", id=shown["id"])["entry_id"]])
    wait_until(lambda: not csi.call("recipe.show", id=shown["id"])["entry_id"])
    let_go.set()
    assert len(csi.call("recipe.wait", id=shown["id"])["rows"]) == 3
    assert [entry["note"] for entry in csi.entries()] == ["1 new row from 1 page."]
    csi.call("recipe.delete", id=shown["id"])
    with pytest.raises(UserError, match="no file"):
        file_of(csi, shown, "today.png")


def test_downloads_hold_to_their_limit_and_to_their_folder(csi, plain_origin, tmp_path):
    start = plain_origin.serve("/", "".join(f'<a href="/{name}"></a>' for name in ("big", "a", "b", "c")))
    plain_origin.serve("/big", b"x" * 3000, PNG)
    plain_origin.serve("/a", b"a" * 900, {"Content-Disposition": 'attachment; filename="../../.profile"'})
    plain_origin.serve("/b", b"b" * 900, PNG)
    plain_origin.serve("/c", b"c" * 900, PNG)
    (file := tmp_path / "r.toml").write_text(
        f'start = "{start}"\ndownload.all = "a"\nlimits.download_megabytes = 0.002'
    )
    done = csi.run("recipe", "run", file, "--files", tmp_path / "files")
    assert {path.name: path.read_bytes()[:1] for path in (tmp_path / "files").iterdir()} == {
        "profile": b"a",
        "b.png": b"b",
    }
    assert (
        "It stopped at its limit of 0.002 MB of downloads" in done.stderr and "/big: By itself" in done.stderr
    )


def test_with_no_link_a_recipe_waits_or_reads_the_saved_pages(csi, plain_origin, tmp_path):
    start = plain_origin.serve("/", '<a href="/a">A</a> <a href="/b">B</a>')
    csi.navigate(start), csi.navigate(plain_origin.serve("/a", "<h1>Noon \x1b[2J"))
    other = plain_origin.serve("/b", "<h1>Dusk")
    text = f'start = "{start}"\r\nfollow.day = "a"\r\n[steps.day]\r\nfields.tide = "h1"\r\nfields.wind = "h2"'
    (file := tmp_path / "tides.toml").write_text(text, "utf-16")
    csi.cut()
    tried = csi.run("recipe", "try", file)
    assert [line.split(None, 2) for line in tried.stdout.splitlines()[1:4]] == [
        ["follow.day", "2", f"{start}a | {other}"],
        ["steps.day.fields.tide", "1", "Noon  [2J"],
        ["steps.day.fields.wind", "0"],
    ]
    assert f"{other}: It is not saved" in tried.stderr
    assert cells(run(csi, text, saved=True)) == [("Noon \x1b[2J", "")]
    waiting = json.loads(csi.run("recipe", "run", file, "--json").stdout)
    assert waiting["state"] == "queued" and not plain_origin.requests("/b")
    csi.reconnect()
    assert cells(csi.call("recipe.wait", id=waiting["id"]))[1] == ("Dusk", "")
    assert [entry["state"] for entry in csi.entries()] == ["done", "done"]


def test_deleting_its_line_in_the_queue_cancels_it(csi, plain_origin):
    reached, let_go = threading.Event(), threading.Event()

    def slow(asked):
        reached.set(), let_go.wait(60)
        return 200, HTML, '<a href="/after">on</a>'

    added = csi.call(
        "recipe.run", text=f'start = "{plain_origin.serve("/", slow)}"\nnext = "a"\nfields.a = "a"'
    )
    assert reached.wait(30)
    csi.call("queue.delete", ids=[added["entry_id"]])
    assert plain_origin.requests("/")[0].handler.connection.recv(1) == b""
    let_go.set()
    assert added["id"] not in [each["id"] for each in csi.call("recipe.all")]


def test_a_query_that_never_ends_costs_only_its_own_recipe(csi, plain_origin):
    start = f'start = "{plain_origin.serve("/", "a" * 60 + "!")}"\n'
    stuck = csi.call("recipe.run", text=start + "fields.a = \"match '(a+)+$'\"", limits={"seconds": 2})
    wait_until(lambda: plain_origin.asked)
    assert cells(run(csi, start + "fields.a = \"match '!'\"")) == [("!",)]
    assert csi.call("recipe.wait", id=stuck["id"])["note"] == "It stopped at its limit of 2 seconds."


def test_the_page_tries_and_runs_a_recipe_and_text_stays_text(csi, page, plain_origin):
    texts = ["<img src=x>", '=HYPERLINK("x")', "-5.5", "@SUM(1)", "-1+2", 'é,"a"']
    start = plain_origin.serve("/", "".join(f"<li>{text.replace('<', '&lt;')}" for text in texts))
    csi.navigate(start)
    page.goto("http://artour.web.express/recipes/")
    page.get_by_text("Write a recipe").click()
    form = page.get_by_label("Recipe", exact=True)
    form.fill("start = </textarea>")
    page.get_by_role("button", name="Run", exact=True).click()
    assert "line 1, column 9" in page.get_by_role("alert").inner_text()
    assert form.input_value() == "start = </textarea>" and not csi.entries()
    form.fill('start = "{url}"\neach = "li"\nfields.text = "."')
    page.fill("[name=parameters]", f"url={start}")
    page.get_by_role("button", name="Try on saved pages").click()
    assert page.locator("#matches td.number").first.inner_text() == "6"
    page.get_by_role("button", name="Run", exact=True).click()
    with page.expect_download() as saving:
        page.get_by_role("button", name="Save as CSV").click()
    assert page.locator(".sheet td").all_inner_texts() == texts
    lines = list(csv.reader(io.StringIO(saving.value.path().read_text("utf-8-sig"))))
    assert [cell for (cell,) in lines] == [
        "text",
        texts[0],
        f"'{texts[1]}",
        "-5.5",
        "'@SUM(1)",
        "'-1+2",
        texts[5],
    ]


def test_a_run_that_finds_nothing_says_why(csi, plain_origin):
    start = plain_origin.serve("/", "<p>Berths")
    shown = run(csi, f'start = "{start}"\neach = "li"\nfields.berth = "."')
    assert "matched nothing" in shown["note"] and csi.entries()[-1]["note"].startswith("Incomplete")
    plain_origin.serve("/", "<h1>Down for maintenance</h1>")
    shown = again(csi, shown)
    assert shown["state"] == "failed" and "Down for maintenance" in shown["note"]
