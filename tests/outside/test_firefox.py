"""Browsing, the queue and a re-edited form in Firefox, on the profile that `artour browser` makes."""

from email import message_from_bytes
from email.policy import HTTP

import pytest

from tests.support.firefox import firefox
from tests.support.origin import HTML

pytestmark = pytest.mark.long

QUEUE = "http://artour.web.express/HTEP/"
ALL_BYTES = bytes(range(256))
FORM = """<!doctype html><title>Report</title><form method=post action=/save enctype=multipart/form-data>
<input name=title><textarea name=note></textarea><input type=checkbox name=urgent><input type=file name=photo>
<button name=do value=save>Save</button></form>"""


@pytest.fixture(scope="module")
def browser(module_pair, tmp_path_factory):
    with firefox(module_pair[0], tmp_path_factory.mktemp("home")) as tab:
        yield tab


@pytest.fixture
def tab(browser, csi):
    yield browser
    browser.goto("about:blank")
    browser.delete_cookies()


def test_a_signed_in_page_opens_over_https_and_again_offline(csi, origin, tab):
    unsure = {"Cache-Control": "private, no-cache"}
    origin.serve("/a.css", "h1 { color: rgb(1, 2, 3) }", {"Content-Type": "text/css", **unsure})
    origin.serve("/a.js", "document.title = 'Ran'", {"Content-Type": "text/javascript", **unsure})
    origin.serve("/echo", lambda asked: (200, {}, asked.body))
    page = "<!doctype html><link rel=stylesheet href=/a.css><script src=/a.js></script><h1>Tides</h1>"
    url = origin.serve("/", page, {**HTML, **unsure, "Vary": "Cookie"})
    cookies = [("Location", "/"), ("Set-Cookie", "a=1"), ("Set-Cookie", "b=2")]
    look = "[document.title, getComputedStyle(document.querySelector('h1')).color]"

    tab.goto(origin.serve("/enter", b"", cookies, 302))
    assert tab.evaluate(look) == ["Ran", "rgb(1, 2, 3)"]
    assert tab.evaluate("performance.getEntriesByType('navigation')[0].nextHopProtocol") == "h2"
    upload = (
        "fetch('/echo', {method: 'POST', body: 'tide'.repeat(5e5)}).then(r => r.text()).then(t => t.length)"
    )
    assert tab.evaluate(upload) == 2_000_000
    assert origin.requests("/echo")[0].headers.get_all("Cookie") == ["a=1; b=2"]
    assert [len(origin.requests(path)) for path in ("/", "/a.css", "/a.js")] == [1, 1, 1]

    tab.goto(origin.serve("/elsewhere", "Elsewhere"))
    csi.cut()
    tab.goto(url)
    assert tab.evaluate(look) == ["Ran", "rgb(1, 2, 3)"]
    assert tab.evaluate("!!document.querySelector('artour-bar')")
    assert not csi.entries() and not csi.call("queue.entries", queue="refresh")
    tab.reload()
    assert [entry["url"] for entry in csi.call("queue.entries", queue="refresh")] == [url]


@pytest.mark.parametrize("is_signed_in", [False, True])
def test_a_reload_of_a_fresh_page_reaches_the_origin_and_a_visit_does_not(csi, origin, tab, is_signed_in):
    def publish(text):
        return origin.serve("/", text, {**HTML, "Cache-Control": "max-age=600"})

    if is_signed_in:
        tab.goto(origin.serve("/enter", "Welcome", {**HTML, "Set-Cookie": "session=0123456789"}))
    tab.goto(publish("First"))
    tab.goto(origin.serve("/elsewhere", "Elsewhere"))
    tab.goto(publish("Second"))
    assert tab.evaluate("document.body.innerText") == "First"
    for text in ("Second", "Third"):
        publish(text)
        tab.reload()
        assert tab.evaluate("document.body.innerText") == text
    assert [asked.headers["Cache-Control"] for asked in origin.requests("/")] == [
        None,
        "max-age=0",
        "max-age=0",
    ]


def test_a_link_clicked_offline_is_queued_and_turns_into_its_page(csi, site, tab):
    site.serve("/news", "<title>News</title><h1>The news</h1>", {**HTML, "Cache-Control": "no-store"})
    tab.goto(site.serve("/", "<a href=/news>News</a>"))
    csi.cut()
    tab.click("a")
    tab.wait_for_text("Queued for later")
    tab.reload()
    [entry] = csi.wait_for_states("queued")
    csi.reconnect()
    tab.wait_for_text("The news")
    assert tab.evaluate("location.href") == site.url("/news") and len(site.requests("/news")) == 1

    csi.cut()
    tab.goto(QUEUE)
    tab.click(f"#entry-{entry['id']} a")
    tab.wait_for_text("The news")


def test_a_queued_form_is_edited_and_then_arrives_once(csi, origin, tab, tmp_path):
    origin.serve("/save", b"", {"Location": "/thanks"}, 303)
    origin.serve("/thanks", "<title>Thanks</title>Thank you.")
    (photo := tmp_path / "ä b.bin").write_bytes(ALL_BYTES)
    tab.goto(origin.serve("/form", FORM, {**HTML, "Cache-Control": "no-store"}))
    tab.fill("[name=title]", "First")
    tab.fill("[name=note]", "one\ntwo ✓")
    tab.click("[name=urgent]")
    tab.attach("[name=photo]", photo)
    csi.cut()
    tab.click("[name=do]")
    tab.wait_for_text("Your form is queued")
    tab.reload()
    [entry] = csi.wait_for_states("queued")

    tab.click(f"a[href*='/HTEP/form/{entry['id']}/edit']")
    tab.wait_for("!!document.querySelector('#artour-editor')")
    shown = (
        "(({title, note, urgent}) => [title.value, note.value, urgent.checked])(document.forms[0].elements)"
    )
    assert tab.evaluate(shown) == ["First", "one\ntwo ✓", True]
    tab.fill("[name=title]", "Second")
    tab.click("[name=urgent]")
    tab.click("#artour-save")
    tab.wait_for("document.querySelector('#state')?.innerText.includes('Waiting')")
    csi.reconnect()
    csi.wait_for_states("done")

    [sent] = origin.requests("/save")
    form = message_from_bytes(
        f"Content-Type: {sent.headers['Content-Type']}\r\n\r\n".encode() + sent.body, policy=HTTP
    )
    parts = [
        (
            part.get_param("name", header="content-disposition"),
            part.get_filename(),
            part.get_payload(decode=True),
        )
        for part in form.iter_parts()
    ]
    assert parts == [
        ("title", None, b"Second"),
        ("note", None, "one\r\ntwo ✓".encode()),
        ("photo", "ä b.bin", ALL_BYTES),
        ("do", None, b"save"),
    ]
