import base64
import hashlib
import threading

import pytest

from tests.support.origin import HTML
from tests.support.pictures import CSS, SCRIPT, colour_of
from tests.support.processes import NAVIGATION, wait_until

STRICT = "default-src 'none'; script-src 'self'; style-src 'self'; require-trusted-types-for 'script'"


@pytest.fixture
def live_bar(csi):
    csi.call("settings.change", changes={"status_bar": True})
    yield
    csi.call("settings.change", changes={"status_bar": False})


def integrity(text):
    return "sha256-" + base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()


def test_a_copy_that_must_be_revalidated_is_shown_with_its_age_and_outlives_a_503(csi, origin, page):
    url = origin.serve(
        "/tide", "<h1>High at six</h1>", HTML | {"Cache-Control": "max-age=1, must-revalidate"}
    )
    assert "artour-bar" not in csi.navigate(url).text
    csi.cut()
    wait_until(lambda: "Saved copy" in csi.navigate(url).text)
    page.goto(url)
    page.get_by_text("Saved copy").wait_for()

    origin.serve("/tide", "<h1>Down for repairs</h1>", status=503)
    page.reload()
    csi.reconnect()
    note = wait_until(lambda: csi.call("cache.pages", search=url)[0]["note"])
    assert "503" in note and "old copy was kept" in note
    csi.cut()
    page.goto(url)
    assert page.inner_text("h1") == "High at six"


def test_integrity_and_a_strict_policy_hold_cold_as_a_delta_and_offline(csi, origin, page, live_bar):
    def publish(version):
        script = "".join(f"var n{n} = {n * n};" for n in range(500)) + f"document.title = 'v{version}'"
        style = f"h1 {{ color: rgb({version}, 0, 0) }}"
        origin.serve("/a.js", script, SCRIPT | {"Cache-Control": "no-cache"})
        origin.serve("/a.css", style, CSS | {"Cache-Control": "no-cache"})
        text = f"""<!doctype html><link rel=stylesheet href=/a.css integrity={integrity(style)}>
            <script src=/a.js integrity={integrity(script)}></script><body><h1>Strict</h1>"""
        return origin.serve("/", text, HTML | {"Content-Security-Policy": STRICT})

    complaints = []
    page.on("console", lambda message: complaints.append(message.text))
    for version, is_offline in ((1, False), (2, False), (2, True)):
        if is_offline:
            csi.cut()
        assert page.goto(publish(version)).headers["content-security-policy"] == STRICT
        assert (page.title(), colour_of(page, "h1")) == (f"v{version}", f"rgb({version}, 0, 0)")
        assert page.get_by_role("link", name="0 waiting").is_visible()
        assert page.get_by_text("Saved copy").is_visible() == is_offline
    assert not [text for text in complaints if "Policy" in text or "integrity" in text]


def test_the_bar_gives_counts_and_news_but_no_other_sites_names(csi, origin, live_bar):
    origin.serve("/secret-plan", "<title>Surprise party</title>")
    csi.call("queue.add", urls=[origin.url("/secret-plan", host="other.test")])
    csi.wait_for_states("done")
    text = csi.navigate(origin.serve("/", "<h1>Home</h1>")).text
    assert "1 done" in text and "New results" in text
    assert not any(word in text for word in ("other.test", "secret-plan", "Surprise"))


def test_a_live_page_with_the_bar_still_streams(csi, origin, live_bar):
    has_head, has_start = threading.Event(), threading.Event()
    parts = [b"<head><!--%b--><title>head</title>" % (b"x" * 3000), b"<body><p>start", b"<p>end"]

    def slowly():
        yield parts[0]
        assert has_head.wait(30)
        yield parts[1]
        assert has_start.wait(30)
        yield parts[2]

    with csi.open(origin.serve("/", lambda asked: (200, HTML, slowly())), headers=NAVIGATION) as response:
        text = b""
        for mark, event in ((b"</title>", has_head), (b"start", has_start)):
            while mark not in text:
                text += response.read1() or pytest.fail("the page ended early")
            event.set()
        before, _, rest = (text + response.read()).partition(b"<artour-bar")
    assert before.endswith(b"<body>")
    assert before + rest.partition(b"</artour-bar>")[2] == b"".join(parts)


@pytest.mark.parametrize("charset", ["shift_jis", "utf-16"])
def test_the_bar_leaves_a_page_in_any_charset_readable(csi, origin, page, charset):
    body = f"<meta charset={charset}><table><form><h1>潮汐表</h1>".encode(charset)
    url = origin.serve("/", body, {"Content-Type": "text/html"})
    csi.navigate(url)
    csi.cut()
    page.goto(url)
    assert page.inner_text("h1") == "潮汐表"
    assert page.get_by_text("Saved copy").is_visible()
