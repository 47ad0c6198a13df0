import json
import random
from contextlib import suppress
from xml.etree import ElementTree

import pytest

from csi.errors import UserError
from tests.support.origin import HTML
from tests.support.pdf import pdf_of
from tests.support.processes import wait_until

HOME = "http://artour.web.express"


def urls(csi, text):
    return [hit["url"] for hit in csi.call("search.saved", text=text)]


def test_pages_text_files_and_pdfs_are_found_with_no_link(csi, origin):
    page = origin.serve(
        "/a",
        "<title>Fjords</title><p>The pilotage of 東京 Bay".encode("sjis"),
        {"Content-Type": "text/html; charset=Shift_JIS"},
    )
    text = origin.serve("/b", "Pilotage notes", {"Content-Type": "text/plain"})
    pdf = origin.serve("/c", pdf_of("Chart", "Compulsory pilotage"), {"Content-Type": "application/pdf"})
    script = origin.serve("/d", "pilotage()", {"Content-Type": "text/javascript"})
    for url in (page, text, pdf, script):
        csi.navigate(url)
    csi.cut()
    assert sorted(urls(csi, "pilotage")) == [page, text, pdf]
    [hit] = json.loads(csi.run("search", "--site", "site.test", "-pilotage", "東京", "--json").stdout)
    assert (hit["url"], hit["title"], hit["snippet"]) == (page, "Fjords", "The pilotage of 東京 Bay")
    assert "Nothing was found" in csi.run("search", "pilotage", "--before", "2001-01-01").stdout


def test_the_index_follows_changes_deletion_and_forgetting(csi, origin):
    headers = {**HTML, "Cache-Control": "no-cache"}
    url, other = origin.serve("/log", "<p>narwhal", headers), origin.url("/log", host="other.test")
    csi.navigate(url)
    assert urls(csi, "narwhal") == [url]
    origin.serve("/log", "<p>zebrafish", headers)
    csi.navigate(url), csi.navigate(other)
    assert urls(csi, "narwhal") == []
    csi.call("cache.delete", urls=[url])
    assert urls(csi, "zebrafish") == [other]
    assert b"ebrafish" in (csi.data / "csi/index.db").read_bytes()
    csi.call("cache.forget", site="other.test")
    assert b"ebrafish" not in csi.stored_bytes()
    assert urls(csi, "zebrafish") == []


def test_a_no_store_page_is_not_indexed_even_if_it_is_pinned(csi, origin):
    url = origin.serve("/bank", "<p>overdraft" + " " * 100, {**HTML, "Cache-Control": "no-store"})
    csi.navigate(url)
    csi.call("cache.pin", urls=[url])
    assert url in [page["url"] for page in csi.call("cache.pages")]
    assert urls(csi, "overdraft") == []


def test_the_index_catches_up_after_a_kill_and_drops_what_is_evicted(world, origin):
    csi = world.csi(cache_mb=1)
    url = origin.serve("/first", "<p>albatross")
    csi.navigate(url)
    csi.kill()
    assert urls(csi, "albatross") == [url]
    for file in (csi.data / "csi").glob("index.db*"):
        file.unlink()
    csi.start()
    assert urls(csi, "albatross") == [url]
    for number in range(20):
        csi.fetch(
            origin.serve(f"/{number}", random.Random(number).randbytes(100_000), {"Content-Type": "a/b"})
        )
    wait_until(lambda: urls(csi, "albatross") == [], "eviction")


@pytest.mark.parametrize("intact_bytes", [0, 8192])
def test_a_damaged_index_is_made_again(world, origin, intact_bytes):
    csi, url = world.csi(), origin.serve("/first", "<p>albatross")
    csi.navigate(url)
    assert urls(csi, "albatross") == [url]
    csi.stop()
    path = csi.data / "csi/index.db"
    path.write_bytes(path.read_bytes()[:intact_bytes].ljust(path.stat().st_size, b"\xff"))
    csi.start()

    def is_found():
        with suppress(UserError):
            return urls(csi, "albatross") == [url]

    wait_until(is_found)


def test_the_stand_in_offers_similar_pages_of_its_own_origin_only(csi, origin):
    origin.serve("/wiki/Polar_night", "<title>Polar night &lt;b></title>")
    origin.serve("/wiki/Soup", "<title>Soup</title>")
    for url in ("/wiki/Polar_night", "/wiki/Soup"):
        csi.navigate(origin.url(url)), csi.navigate(origin.url(url, host="secret.test"))
    urls(csi, "polar")
    csi.cut()
    page = csi.navigate(origin.url("/wiki/Polar_bear")).text
    assert origin.url("/wiki/Polar_night") in page and "Polar night &lt;b&gt;" in page
    assert "Soup" not in page and "secret.test" not in page


def test_a_browser_searches_by_the_description_and_opens_a_hit(csi, origin, page):
    csi.navigate(origin.serve("/ice", "<title>Ice &lt;img src=x></title><p>Growlers near the Pôle"))
    urls(csi, "growlers")
    csi.cut()
    page.goto(f"{HOME}/search/")
    address = page.locator("link[rel=search]").evaluate("link => link.href")
    template = ElementTree.fromstring(csi.fetch(address).body).find("{*}Url").get("template")
    page.goto(template.replace("{searchTerms}", "pole+growlers"))
    assert page.locator("#saved mark").all_inner_texts() == ["Growlers", "Pôle"]
    page.get_by_role("link", name="Ice <img src=x>").click()
    page.get_by_text("Growlers near the Pôle").wait_for()
    page.wait_for_url(origin.url("/ice"))
