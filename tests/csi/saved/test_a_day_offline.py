"""Four real sites are browsed, and then read and queued from with the link mostly cut."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from mimetypes import guess_type
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from tests.support.apps import APPS, RECORDS
from tests.support.browser import chromium
from tests.support.programs import need, with_all_applications

pytestmark = [pytest.mark.long, with_all_applications]

MANUAL = Path("/usr/share/doc/python3.11/html")
CHAPTERS = ["index", "tutorial/index", "library/pathlib", "library/hashlib", "howto/logging"]
LOOKS = """() => ({
    title: document.title,
    rules: [...document.querySelectorAll("link[rel=stylesheet]")].map(link => link.sheet.cssRules.length),
    images: [...document.images].filter(image => image.loading != "lazy").map(image => image.naturalWidth > 0),
    font: getComputedStyle(document.querySelector("h1") || document.body).font,
})"""


def from_manual(asked):
    file = MANUAL / asked.path.lstrip("/")
    if not file.is_file():
        return 404, {}, b""
    return 200, {"Content-Type": guess_type(file)[0] or "text/plain"}, file.read_bytes()


def sign_in(page, app, root):
    page.goto(root + app.sign_in_path)
    page.fill(f"[name={app.user_field}]", app.users[0])
    page.fill(f"[name={app.password_field}]", app.password)
    with page.expect_navigation():
        page.press(f"[name={app.password_field}]", "Enter")


def paths_of(app):
    if app.name == "django":
        return ["/admin/", app.list_path, app.add_path, *map(app.edit_path, RECORDS)]
    return [*map(app.view_path, RECORDS), app.edit_path("alpha")]


def looks_of(page, url):
    assert page.goto(url).status == 200, url
    page.wait_for_function("[...document.images].every(image => image.complete || image.loading == 'lazy')")
    return page.evaluate(LOOKS)


@pytest.mark.timeout(400)
def test_all_that_was_visited_or_queued_reopens_after_a_crash_with_the_link_cut(world, origin, tmp_path):
    need(str(MANUAL / "index.html"), "python3.11-doc")
    origin.fallback = from_manual
    csi, _ = world.pair()
    urls = [origin.url(f"/{chapter}.html", "manual.test") for chapter in CHAPTERS]
    unseen = origin.url("/library/tkinter.messagebox.html", "manual.test")
    csi.call("cache.keep", site="manual.test")
    with ExitStack() as apps, chromium(csi, tmp_path / "browser") as browser:
        page = browser.pages[0]
        with ThreadPoolExecutor() as pool:
            started = list(pool.map(lambda name: apps.enter_context(APPS[name](tmp_path / name)), APPS))
        for name, app in zip(APPS, started, strict=True):
            root = f"http://{name}.test:{app.port}"
            csi.call("cache.keep", site=root)
            sign_in(page, app, root)
            urls += [root + path for path in paths_of(app)]
        online = {url: looks_of(page, url) for url in urls}
        assert len(online) == 19 and all(looks["rules"] and all(looks["images"]) for looks in online.values())

        csi.cut()
        assert looks_of(page, urls[1]) == online[urls[1]]
        assert page.goto(unseen).status == 503
    assert app.password.encode() not in csi.stored_bytes()

    csi.kill()
    csi.start()
    csi.reconnect()
    [entry] = csi.wait_for_states("done")
    csi.cut()

    # A new profile has no cache of its own to help, and none of the cookies.
    with chromium(csi, tmp_path / "another browser") as browser:
        page, chosen = browser.pages[0], []
        for url in urls:
            if page.goto(url).status == 503:
                chosen.append(urlsplit(url).hostname)
                page.get_by_role("link", name="Open my saved copy").click()
                page.get_by_text("Saved copy,").wait_for()
            assert looks_of(page, url) == online[url], url
            assert page.get_by_text("Saved copy").is_visible(), url
        assert len(chosen) == len(set(chosen)) == 3, "one click for each application"
        page.goto(csi.call("cache.address", entry_id=entry["id"]), wait_until="commit")
        page.wait_for_url(unseen)
        result = page.evaluate(LOOKS)
        assert "messagebox" in result["title"] and result["font"] == online[urls[2]]["font"]
        assert all(result["rules"]) and result["images"] and all(result["images"])
