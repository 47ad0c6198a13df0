"""Results open from the queue as they were, in a real browser."""

import pytest

from tests.support.origin import HTML
from tests.support.pictures import CSS, SCRIPT, colour_of
from tests.support.processes import wait_until

FOR_A_YEAR = {"Cache-Control": "max-age=31536000"}
WORKERS = {
    "pass-through": "event.respondWith(fetch(event.request))",
    "app-shell": """if (event.request.mode == "navigate" && event.request.method == "GET")
        event.respondWith(new Response("<h1>shell</h1>", {headers: {"Content-Type": "text/html"}}))""",
    "cache-first": """event.respondWith(caches.open("pages").then(async cache => {
        const response = await cache.match(event.request) || await fetch(event.request);
        if (event.request.method == "GET") await cache.put(event.request, response.clone());
        return response;
    }))""",
}


def publish(origin, word, colour="rgb(1, 2, 3)"):
    origin.serve("/news/look.css", f"h1 {{ color: {colour} }}", CSS | FOR_A_YEAR)
    return origin.serve(
        "/news/today", f'<link rel=stylesheet href="look.css"><h1>{word}</h1>', HTML | FOR_A_YEAR
    )


def open_from_queue(page, word):
    page.goto("http://artour.web.express/HTEP/")
    page.locator(".entries .grow a").first.click()
    page.get_by_role("heading", name=word, exact=True).wait_for()
    page.wait_for_load_state()


def fetch_anew(csi, *urls):
    for url in urls:
        csi.fetch(url, headers={"Cache-Control": "no-cache"})


def test_a_result_opens_as_it_was_though_the_browser_holds_a_fresh_newer_copy(csi, origin, page):
    url = publish(origin, "then")
    csi.call("queue.add", urls=[url])
    assert csi.wait_for_states("done")[0]["is_unread"]
    publish(origin, "now", "rgb(9, 9, 9)")
    fetch_anew(csi, url, origin.url("/news/look.css"))
    page.goto(url)
    assert (page.inner_text("h1"), colour_of(page, "h1")) == ("now", "rgb(9, 9, 9)")

    asked = len(origin.requests("/news/today"))
    open_from_queue(page, "then")
    assert (page.url, colour_of(page, "h1")) == (url, "rgb(1, 2, 3)")
    assert "Saved copy" in page.inner_text("artour-bar aside")
    assert not csi.entries()[0]["is_unread"]
    assert len(origin.requests("/news/today")) == asked

    page.reload()
    assert (page.inner_text("h1"), colour_of(page, "h1")) == ("now", "rgb(9, 9, 9)")
    assert not origin.requests("/news/today", "POST")


def test_a_result_from_a_plain_http_site_opens_with_the_link_cut(csi, plain_origin, page):
    url = publish(plain_origin, "then")
    csi.call("queue.add", urls=[url])
    csi.wait_for_states("done")
    csi.cut()
    open_from_queue(page, "then")
    assert (page.url, colour_of(page, "h1")) == (url, "rgb(1, 2, 3)")
    page.go_back()
    assert page.url == "http://artour.web.express/HTEP/"


@pytest.mark.parametrize("worker", WORKERS)
def test_a_result_opens_as_it_was_on_a_site_with_a_service_worker(csi, origin, page, worker):
    url = publish(origin, "then")
    csi.call("queue.add", urls=[url])
    csi.wait_for_states("done")
    publish(origin, "now")
    fetch_anew(csi, url)
    origin.serve("/worker.js", f"onfetch = event => {{ {WORKERS[worker]} }}", SCRIPT)
    page.goto(origin.serve("/", "<h1>home</h1>"))
    page.evaluate("navigator.serviceWorker.register('/worker.js').then(() => navigator.serviceWorker.ready)")
    page.wait_for_function("navigator.serviceWorker.ready.then(ours => ours.active.state == 'activated')")
    assert page.goto(url).from_service_worker
    assert page.inner_text("h1") != "then"

    open_from_queue(page, "then")
    assert page.url == url
    assert page.evaluate("navigator.serviceWorker.controller !== null")


def test_a_forms_result_answers_nothing_else_and_reloading_it_sends_nothing(csi, origin, page):
    url = origin.serve("/order", lambda asked: (200, HTML, f"<h1>answer to {asked.method}</h1>"))
    csi.cut()
    csi.submit(url, b"item=rope")
    csi.reconnect()
    [entry] = csi.wait_for_states("done")
    page.goto(csi.call("cache.address", entry_id=entry["id"]))
    page.get_by_text("answer to POST").wait_for()
    assert page.url == url
    assert csi.navigate(url).text == "<h1>answer to GET</h1>"

    page.reload()
    assert page.inner_text("h1") == "answer to POST"
    assert [asked.method for asked in origin.requests("/order")] == ["POST", "GET"]


def test_a_posted_ticket_that_has_expired_is_not_forwarded_but_a_like_body_is(csi, origin):
    url, text = origin.serve("/order", "taken"), {"Content-Type": "text/plain"}
    ticket = b"artour.web.express=%b\r\n" % (b"0" * 32)
    assert csi.submit(url, ticket, text).status == 410
    assert csi.submit(url, ticket.upper(), text).text == "taken"
    assert [asked.body for asked in origin.requests("/order")] == [ticket.upper()]


@pytest.mark.parametrize(
    ("path", "fields", "name"),
    [
        ("/get", {"Content-Disposition": "attachment; filename*=UTF-8''mar%C3%A9e.csv"}, "marée.csv"),
        ("/charts/north%20sea.pdf", {"Content-Type": "application/pdf"}, "north sea.pdf"),
    ],
)
def test_a_queued_download_is_saved_under_its_file_name(csi, origin, page, path, fields, name):
    csi.call("queue.add", urls=[origin.serve(path, bytes(range(256)), fields)])
    [entry] = csi.wait_for_states("done")
    csi.cut()
    with page.expect_download() as started:
        page.goto(csi.call("cache.address", entry_id=entry["id"]), wait_until="commit")
    assert started.value.suggested_filename == name
    assert started.value.path().read_bytes() == bytes(range(256))
    wait_until(lambda: not csi.entries()[0]["is_unread"])
