"""What arrives with a page, as real Chromium sees it."""

import random
import threading

import pytest

from tests.support.browser import chromium
from tests.support.origin import HTML
from tests.support.pictures import CSS, PNG, SCRIPT, colour_of, png
from tests.support.processes import wait_until

CHECKED = {"Cache-Control": "no-cache"}


@pytest.fixture(scope="module")
def browser(module_pair, tmp_path_factory):
    with chromium(module_pair[0], tmp_path_factory.mktemp("browser")) as context:
        yield context


@pytest.fixture
def pushed_by(csi, browser):
    """Opens a URL, and returns the names of the files that the browser did not have to ask the link for."""

    def load(url):
        with browser.new_page() as page:
            seen = []
            page.on("response", lambda response: seen.append(response))
            page.goto(url)
            statuses = {each.url.rpartition("/")[2]: each.headers.get("cache-status", "") for each in seen}
        return {name for name, status in statuses.items() if "pushed" in status or "; hit" in status}

    return load


def test_a_redirect_its_page_and_all_that_they_load_take_one_request(site, pushed_by):
    site.serve("/a.css", "@import 'b.css';", CSS)
    site.serve("/b.css", "body { background: url(back.png) }", CSS)
    site.serve("/a.js", "//", SCRIPT)
    for name in ("back", "front", "later"):
        site.serve(f"/{name}.png", png(len(name)), PNG)
    lazy = "<img src=later.png loading=lazy style='position: absolute; top: 90000px'>"
    site.serve("/new", f"<link rel=stylesheet href=a.css><script src=a.js></script><img src=front.png>{lazy}")
    site.serve("/", "<p>Home")
    pushed_by(site.url("/"))
    old = site.serve("/old", b"", {"Location": "/new"}, 302)
    assert pushed_by(old) >= {"new", "a.css", "b.css", "a.js", "front.png", "back.png"}
    paths = [asked.path for asked in site.asked if asked.path != "/favicon.ico"]
    assert len(paths) == len(set(paths)) and "/later.png" not in paths


def test_what_a_script_loads_is_pushed_with_the_sites_next_page_but_its_api_calls_never(origin, pushed_by):
    adding = "document.head.append(Object.assign(document.createElement('script'), {src: 'added.js'}))"
    origin.serve("/loader.js", f"fetch('api'); {adding}", SCRIPT | CHECKED)
    origin.serve("/added.js", "//", SCRIPT | CHECKED)
    origin.serve("/api", "{}", {"Content-Type": "application/json"} | CHECKED)
    pages = (origin.serve(f"/{number}", "<script src=loader.js></script>") for number in range(1000))
    assert pushed_by(next(pages)) == {"loader.js"}
    wait_until(lambda: pushed_by(next(pages)) == {"loader.js", "added.js"}, "the habit to be learned", 15)


def test_stale_embeds_and_a_bundles_next_release_come_with_the_page_for_next_to_nothing(
    csi, origin, pushed_by
):
    style, bundle = (f"/* {random.Random(seed).randbytes(20_000).hex()} */" for seed in "ab")
    origin.serve("/a.css", style, CSS | CHECKED)
    for release in ("3f9a", "c07e"):
        origin.serve(f"/app.{release}.js", f"{bundle} '{release}'", SCRIPT)
        text = f"<link rel=stylesheet href=a.css><script src=app.{release}.js></script>"
        before = csi.link.down_bytes
        assert pushed_by(origin.serve("/", text, HTML | CHECKED)) >= {"a.css", f"app.{release}.js"}
    assert csi.link.down_bytes - before < 3000 and len(origin.requests("/a.css")) == 2


def test_a_page_shows_with_its_style_before_its_end_has_left_the_site(csi, origin, browser):
    may_end = threading.Event()

    def slowly():
        yield b"<!doctype html><link rel=stylesheet href=a.css><h1>Start</h1>"
        may_end.wait(60)
        yield b"<p>End"

    origin.serve("/a.css", "h1 { color: rgb(1, 2, 3) }", CSS)
    with browser.new_page() as page:
        page.goto(origin.serve("/", slowly()), wait_until="commit")
        wait_until(lambda: colour_of(page, "h1") == "rgb(1, 2, 3)")
        may_end.set()
        page.get_by_text("End").wait_for()
