"""Whatever a reader can open from a packaged page is on board, or is named as missing."""

import io
import wave

import pytest

from tests.support.origin import HTML
from tests.support.packages import linking, packaged

pytestmark = pytest.mark.long

SVG = {"Content-Type": "image/svg+xml"}
DRAWING = '<svg xmlns="http://www.w3.org/2000/svg" width="20" height="20">{}</svg>'
PICTURE = DRAWING.format("")
CLICKABLE = "a[href]:not([href*='artour.web.express']), button"
FORWARDING = "/meta", "/meta-to-nothing", "/header", "/by-script"
SLOW_TO_SETTLE = *FORWARDING, "/media", "/documents", "/filled"


def sound():
    with wave.open(file := io.BytesIO(), "wb") as writer:
        writer.setparams((1, 1, 8000, 0, "NONE", ""))
        writer.writeframes(bytes(800))
    return file.getvalue()


def behind_cookie(check):
    def answer(asked):
        if "seen=1" in (asked.headers["Cookie"] or ""):
            return 200, HTML, "Forecast <img src=gated.svg>"
        return 302, {"Location": check, **({} if check == "/giver" else {"Set-Cookie": "seen=1"})}, ""

    return answer


def build(origin):
    """A page for each way of reaching content. Whatever has "lost" in its name cannot be had."""
    ways = {
        "meta": '<meta http-equiv="Refresh" content="0;URL=\'behind-meta\'">',
        "meta-to-nothing": '<meta http-equiv=refresh content="0; url=lost-target">',
        "media": "<audio autoplay src=word.wav></audio><audio autoplay src=lost.wav></audio>"
        "<video autoplay muted><source src=film.wav><track default src=film.vtt></video>",
        "documents": "<embed src=sheet.html><object data=chart.svg></object><embed src=lost.html>",
        "frames": "<frameset cols=*><frame src=menu></frameset>",
        "nested": "<iframe src=depth1></iframe><iframe srcdoc='<img src=in-srcdoc.svg>'></iframe>",
        "shadow": "<div><template shadowrootmode=open><img src=in-shadow.svg></template></div>",
        "buttons": "<button onclick=\"location.href='by-button'\">Go</button>"
        "<form action=by-form><button>Go</button></form>",
        "by-script": "<script>location.replace('behind-script')</script>",
        "filled": "<div id=menu></div><script>const get = name => fetch(name).then(reply => reply.text());"
        "get('lost.json'); get('menu.txt?t=' + Date.now()).then(markup => menu.innerHTML = markup)</script>",
        "closed": "<a rel=nofollow href=lost-edit>Edit</a> <a href=lost-private>Crew</a> <a href=lost-page>Old</a>",
    }
    for name, markup in ways.items():
        origin.serve(f"/{name}", markup)
    for name in (
        "behind-header",
        "from-menu",
        "by-button",
        "by-form",
        "lost-edit",
        "lost-private",
        "from-behind",
    ):
        origin.serve(f"/{name}", f"<title>{name}</title>Here")
    for name in "in-srcdoc", "in-shadow", "in-chart", "deepest", "gated", "in-sheet":
        origin.serve(f"/{name}.svg", PICTURE, SVG)
    for name in "word", "film":
        origin.serve(f"/{name}.wav", sound(), {"Content-Type": "audio/wav"})
    for depth in range(1, 4):
        origin.serve(f"/depth{depth}", f"<iframe src=depth{depth + 1}></iframe>")
    origin.serve("/depth4", "<img src=deepest.svg>")
    origin.serve("/robots.txt", "User-agent: *\nDisallow: /lost-private", {})
    origin.serve("/behind-meta", linking("from-behind"))
    origin.serve("/behind-script", "Here")
    origin.serve("/menu.txt", "<a href=from-script>On</a><iframe src=in-script></iframe>", {})
    for name in "from-script", "in-script":
        origin.serve(f"/{name}", "Here")
    origin.serve("/header", "Moved", {**HTML, "Refresh": "0; url=/behind-header"})
    origin.serve("/film.vtt", "WEBVTT\n", {"Content-Type": "text/vtt"})
    origin.serve("/sheet.html", "<img src=in-sheet.svg>")
    origin.serve("/chart.svg", DRAWING.format('<image href="in-chart.svg" width="9" height="9"/>'), SVG)
    origin.serve("/menu", "<a href=from-menu target=_top>On</a>")
    origin.serve("/gate", behind_cookie("/gate"))
    return origin.serve("/", linking(*ways, "header", "gate"))


def read_through(page, start):
    """Clicks on everything, on every page that it comes to. Returns the addresses that were had, and that failed."""
    had, failed, waiting, seen = set(), set(), [start], {start}

    def note(reply):
        is_saved = reply.ok and "hit" in reply.headers.get("cache-status", "")
        (had if is_saved else failed).add(reply.url)

    def clickable():
        return [each for frame in page.frames if frame.url in had for each in frame.locator(CLICKABLE).all()]

    page.on("response", note)
    for url in waiting:
        page.goto(url, wait_until="commit")
        page.wait_for_load_state("networkidle" if url.endswith(SLOW_TO_SETTLE) else "load")
        here = page.url
        for at in range(len(clickable())):
            if at:
                page.goto(here)
            with (
                page.expect_navigation(),
                page.expect_request(lambda request: request.is_navigation_request()) as clicked,
            ):
                clickable()[at].click()
            if (target := clicked.value.url) not in seen:
                seen.add(target)
                waiting.append(target)
            page.wait_for_load_state("networkidle" if target.endswith(FORWARDING) else "load")
    return had, {url for url in failed if not url.endswith("/favicon.ico") and "artour" not in url}


def test_what_fails_offline_is_exactly_what_the_package_had_named(csi, origin, page):
    package = packaged(csi, "ways", start := build(origin), depth=3, scripts="auto")
    pages = package["pages"].values()
    named = {each["url"] for each in pages if each["state"] == "missing"}
    named |= {url for each in pages for url in each["missing"]}
    page.goto(f"http://artour.web.express/packages/{package['id']}")
    shown = page.inner_text("main")
    csi.cut()
    had, failed = read_through(page, start)
    assert failed == named and all(url in shown for url in named)
    assert len(named) == 7 and all("lost" in url for url in named)
    assert {origin.url(path) for path in origin.routes if "lost" not in path and "robots" not in path} == {
        url.partition("?")[0] for url in had
    }


def test_a_part_whose_redirects_lead_to_no_file_is_named(csi, origin):
    moves = {"/self": "/self", "/a": "/b", "/b": "/a", "/home": "/", "/data": "/gone", "/good": "/p.svg"}
    moves["/plain"] = origin.url("/plain").replace("https:", "http:")
    for path, target in moves.items():
        origin.serve(path, "", {"Location": target}, 301)
    origin.serve("/on", lambda asked: (301, {"Location": f"{asked.target}1"}, ""))
    origin.serve("/p.svg", PICTURE, SVG)
    pictures = "".join(f"<img src={each}>" for each in ("self", "a", "home", "good", "plain", "on?"))
    url = origin.serve("/", f"<!doctype html>{pictures}<script>fetch('data')</script>")
    endless = "Its redirects never end."
    assert packaged(csi, "loops", url)["pages"][url]["missing"] == {
        **{f"{url}{each}#redirects": endless for each in ("self", "a", "plain", "on?")},
        f"{url}home#content": "The site gave a Web page in its place.",
        f"{url}gone": "The site answered with status 404: it has no such page.",
    }


def test_a_search_box_works_offline_if_the_site_leaves_the_searching_to_scripts(csi, origin):
    origin.serve("/static.html", "Scripts search here")
    origin.serve("/live.html", lambda asked: (200, HTML, f"Results at {asked.target}"))
    boxes = "".join(f"<form action={each}.html><input name=q></form>" for each in ("static", "live"))
    packaged(csi, "manual", origin.serve("/", boxes), depth=1)
    csi.cut()
    assert "Scripts search here" in csi.navigate(origin.url("/static.html?q=tide")).text
    assert "Results at" not in csi.navigate(origin.url("/live.html?q=tide")).text


def test_a_workers_files_come_and_each_like_page_names_the_one_that_cannot(csi, origin):
    script = {"Content-Type": "text/javascript"}
    origin.serve("/worker.js", "importScripts('imported.js')", script)
    origin.serve("/imported.js", "fetch('lost.json')", script)
    urls = [origin.serve(f"/{n}", "<script>new Worker('worker' + '.js')</script>") for n in range(6)]
    pages = packaged(csi, "workers", *urls, scripts="auto")["pages"]
    assert [list(pages[url]["missing"]) for url in urls] == [[origin.url("/lost.json")]] * 6


def test_a_stream_is_named_and_a_film_falls_back_on_its_next_source(csi, origin):
    origin.serve("/live", "#EXTM3U", {"Content-Type": "application/vnd.apple.mpegurl"})
    origin.serve("/b.webm", "film", {"Content-Type": "video/webm"})
    url = origin.serve("/", "<video src=live></video><video><source src=a.mp4><source src=b.webm></video>")
    [(lacked, reason)] = packaged(csi, "films", url)["pages"][url]["missing"].items()
    assert lacked == origin.url("/live") and "stream" in reason
    csi.cut()
    assert csi.fetch(origin.url("/b.webm"), headers={"Range": "bytes=2-"}).body == b"lm"


def test_with_no_browser_what_scripts_fetch_is_brought_if_it_is_written_out_and_else_named(csi, origin):
    data = origin.serve("/tides.json", "[]", {})
    origin.serve("/app.js", "fetch(`/api/${location.hash}`).then(draw('#chart'))", {})
    origin.serve("/player", "<script src=/app.js></script>")
    pages = {
        "written": "<script>fetch('tides.json')</script>",
        "computed": "<script src=app.js></script>",
        "boxed": "<script src=app.js></script><div id=chart></div>" + "<p>Words " * 99,
        "unused": "<script src=app.js></script>" + "<p>Words " * 99,
        "film": f"<iframe src={origin.url('/player', 'films.test')}></iframe>",
    }
    shown = packaged(csi, "site", *(origin.serve(f"/{name}", body) for name, body in pages.items()))["pages"]
    assert [name for name in pages if shown[origin.url(f"/{name}")]["state"] == "ready"] == [
        "written",
        "unused",
    ]
    csi.cut()
    assert csi.fetch(data).text == "[]"


def test_the_rarer_ways_to_content_are_followed_too(csi, origin):
    ways = {
        "by-form?id=3": "<form action=by-form><input type=hidden name=id value=3><button>Go</button></form>",
        "by-button?": "<form><button formaction=by-button>Go</button></form>",
        "by-menu": "<select onchange='window.open(this.value)'><option value=by-menu></select>",
        "by-row": "<table><tr data-href=by-row><td>Wick</table>",
        "later": "<meta http-equiv=refresh content='60; url=later'>",
        "in-shadow": "<div><template shadowrootmode=open><a href=in-shadow>On</a></template></div>",
        "in-srcdoc": "<iframe srcdoc='<a href=in-srcdoc>On</a>'></iframe>",
        "clicked.json": "<button onclick=\"fetch('clicked.json')\">More</button>",
        "more": "<button hx-get=more>More</button>",
        "lazy": "<turbo-frame src=lazy></turbo-frame>",
        "lit.png": "<img onmouseover=\"this.src='lit.png'\" onmouseout=\"this.src=name+'_off.png'\">",
        "large.jpg": "<img data-zoom-image=large.jpg>",
        "horn.wav": "<button onclick=\"new Audio('horn.wav').play()\">Horn</button>",
        "film.mp4": "<object><param name=SRC value=film.mp4></object>",
        "ground.png": "<iframe srcdoc='<p style=background:url(ground.png)>Text'></iframe>",
        "pop.html": "<a href=\"javascript:popUp('pop.html')\">Notes</a>",
        "by-handler": "<script>onkeyup = () => { location.href = 'by-handler' }</script>",
        "named?a=1&go=On": "<form action=named><input type=hidden name=a value=1><input type=submit name=go "
        "value=On><button name=back value=1>Back</button></form>",
        "named?a=1&back=1": "",
        "chosen?port=Fair+Isle": "<form action=chosen><select name=port><option>Wick<option>Fair Isle</select></form>",
        "listened.html": "<select><option value=3.11><option value=listened.html></select>",
        "by-card": "<div data-url=/by-card>Wick</div><div data-url='/{id}'></div>",
        "pressed": "<p onmousedown=\"location='pressed'\">On</p>",
        "by-alpine": "<p @click=\"location.href='by-alpine'\">On</p>",
        "module.js": "<p onclick=\"import('./module.js')\">On</p>",
        "framed.html": "<p onclick=\"view.src='framed.html'\">On</p>",
        "by-file": "<script src=going.js></script>",
        "used.png": "<svg><use href='sprites.svg#a'/></svg>",
        "field.css": "",
        "prolog.xsl": "<a href=data>Data</a>",
    }
    origin.fallback = lambda asked: (200, {}, "Here")
    origin.serve(
        "/data", "<?xml-stylesheet type='text/xsl' href='prolog.xsl'?><a/>", {"Content-Type": "text/xml"}
    )
    origin.serve("/going.js", "onkeyup = () => { location.href = 'by-file' }", {})
    origin.serve("/sprites.svg", DRAWING.format('<image id="a" href="used.png"/>'), SVG)
    start = origin.serve("/", "".join(ways.values()), {**HTML, "Link": "<field.css>; rel=stylesheet"})
    live = origin.serve("/live", "<script>new EventSource('/events')</script>")
    cut_off = origin.serve("/feed", '{"version": "https://jsonfeed.org/version/1", "items": [{"url": "/', {})
    pages = packaged(csi, "rare", start, live, cut_off, depth=1)["pages"]
    assert [pages[url]["state"] for url in (start, live, cut_off)] == ["ready", "partial", "partial"]
    csi.cut()
    assert [name for name in ways if csi.fetch(origin.url(f"/{name}")).text != "Here"] == []
    assert not any(map(origin.requests, ("/_off.png", "/3.11", "/%7Bid%7D")))


def test_a_list_that_loads_more_without_end_is_followed_and_its_rest_named(csi, origin):
    origin.serve("/rows", lambda asked: (200, HTML, f"<p hx-get={asked.target}x>Row"))
    url = origin.serve("/", "<p hx-get=/rows?x>")
    assert list(packaged(csi, "rows", url)["pages"][url]["missing"]) == [origin.url("/rows?" + "x" * 9)]


def test_the_pages_that_a_bound_cut_off_are_named(csi, origin):
    origin.fallback = lambda asked: (200, HTML, asked.path)
    package = packaged(csi, "site", origin.serve("/", linking(*"abcde")), depth=1, pages=3)
    assert (package["ready"], package["missing"]) == (3, 3)


def test_a_check_for_cookies_is_passed_however_it_is_made(csi, origin):
    origin.serve("/gated.svg", PICTURE, SVG)
    origin.serve("/giver", "", {"Location": "/c", "Set-Cookie": "seen=1"}, 302)
    origin.serve(
        "/check",
        lambda asked: (302, {"Location": "/b"}, "") if asked.headers["Cookie"] else (200, HTML, "No"),
    )
    by_meta = {**HTML, "Set-Cookie": "seen=1"}, "<meta http-equiv=refresh content=0>"
    origin.serve("/d", lambda asked: (200, HTML, "Forecast") if asked.headers["Cookie"] else (200, *by_meta))
    for name, check in ("a", "/a"), ("b", "/check"), ("c", "/giver"):
        origin.serve(f"/{name}", behind_cookie(check))
    for name in "abcd":
        assert packaged(csi, name, origin.url(f"/{name}"))["ready"] == 1
    csi.cut()
    assert all("Forecast" in csi.fetch(origin.url(f"/{name}")).text for name in "abcd")


def test_a_cookie_that_one_link_sets_does_not_change_the_other_pages(csi, origin):
    origin.serve("/german", "", {"Location": "/", "Set-Cookie": "language=de"}, 302)
    origin.serve("/a", linking("b"))
    origin.serve("/b", lambda asked: (200, HTML, f"In {asked.headers['Cookie']}"))
    packaged(csi, "site", origin.serve("/", linking("german", "a")), depth=2)
    csi.cut()
    assert csi.fetch(origin.url("/b")).text == "In None"


def test_a_queued_page_brings_the_page_that_it_forwards_to(csi, origin):
    origin.serve("/target", "Manual")
    stubs = [
        origin.serve(f"/to-{to}", f"<meta http-equiv=refresh content='0;url={to}'>")
        for to in ("target", "lost")
    ]
    csi.call("queue.add", urls=[" ".join(stubs)], attributes={"embeds": False})
    csi.wait_for_states("done", "failed")
    csi.cut()
    assert csi.fetch(origin.url("/target")).text == "Manual"
