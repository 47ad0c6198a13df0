"""Lite and text pages, through both ends and two real browsers: the SSI's and the reader's."""

import base64
import io
import random
import re
import threading
from contextlib import closing

import pytest
from fontTools.ttLib import TTFont
from PIL import Image, ImageFilter

from csi.tickets import RESERVED_PATH
from tests.support.browser import chromium, new_tab
from tests.support.fonts import ICON_FONT, TEXT_FONT
from tests.support.origin import HTML
from tests.support.processes import World, wait_until
from tests.support.programs import need

pytestmark = pytest.mark.long

BROWSER = {"User-Agent": "Mozilla/5.0 (X11; Linux x86_64) Chrome/140.0.0.0"}
SCRIPT, CSS = {"Content-Type": "text/javascript"}, {"Content-Type": "text/css"}
FRESH = {"Cache-Control": "max-age=600"}
PROSE = "<p>" + "The tide turns at six, and the harbour closes an hour before it. " * 5
DRAWS = "<div id=app></div><script>app.textContent = ['Drawn', 'by', 'a script'].join(' ')</script>"


def photograph(width, height):
    noise = Image.frombytes(
        "RGB", (width // 8, height // 8), random.Random(1).randbytes(width * height * 3 // 64)
    )
    noise.resize((width, height)).filter(ImageFilter.GaussianBlur(1)).save(
        file := io.BytesIO(), "JPEG", quality=90
    )
    return file.getvalue()


def page_of(body, head=""):
    return f"<!doctype html><meta name=viewport content='width=device-width'><title>Harbour</title>{head}<body>{body}"


def visit(csi, url, **headers):
    return csi.navigate(url, BROWSER | headers)


def form_of(reply):
    return (reply.headers["artour-page"] or "").partition(";")[0]


@pytest.fixture(scope="module")
def module_pair(tmp_path_factory, authority):
    need("chromium", "chromium")
    with closing(World(tmp_path_factory.mktemp("pair"), authority)) as made:
        yield made.pair(images="auto")


@pytest.fixture(autouse=True)
def at_sea(csi):
    csi.call("profiles.set", name="satellite", values={"price_per_mb": 6})
    csi.call("profiles.use", name="satellite")
    csi.call("settings.change", changes={"pages": "auto"})


@pytest.fixture(scope="module")
def browser(module_pair, tmp_path_factory):
    with chromium(module_pair[0], tmp_path_factory.mktemp("browser")) as context:
        context.set_default_timeout(30_000)
        yield context


@pytest.fixture
def page(browser):
    with new_tab(browser) as tab:
        yield tab


def test_a_lite_page_is_what_scripts_drew_with_only_the_styles_and_icons_in_use(csi, origin, page):
    sheet = """@import "more.css"; .unused { color: #123456 }
        #app { color: var(--ink) } :root { --ink: green; --idle: 1 }
        @font-face { font-family: Icons; src: url(icons.ttf) } @font-face { font-family: Words; src: url(words.ttf) }
        body { font-family: Words } i::before { font-family: Icons; content: "\\e005" }
        @media (max-width: 500px) { #app { color: red } }"""
    origin.serve("/s/site.css", sheet, CSS)
    origin.serve("/s/more.css", "h1 { font-size: 41px }", CSS)
    origin.serve("/s/icons.ttf", ICON_FONT, {"Access-Control-Allow-Origin": "*"})
    origin.serve("/s/words.ttf", TEXT_FONT, {"Access-Control-Allow-Origin": "*"})
    origin.serve("/news.json", '"Gale warning"', {"Content-Type": "application/json"})
    script = """setTimeout(async () => { app.textContent = await (await fetch('/news.json')).json() }, 1200);
        box.attachShadow({mode: 'closed'}).innerHTML = '<style>b { font-size: 33px }</style><b>In shadow</b>';
        held.append(Object.assign(document.createElement('div'), {id: 'block', textContent: 'Block'}), 'after');"""
    origin.serve("/app.js", script, SCRIPT)
    body = f"""<h1>Harbour <i></i></h1><div id=app onclick="alert(1)"></div><div id=box></div><p id=held></p>{PROSE}
        <a href="tides?day=1&copy=2">Tides</a><script src=/app.js></script>"""
    url = origin.serve(
        "/a/", page_of(body, f"<link rel=stylesheet href={origin.url('/s/site.css', 'cdn.test')}>")
    )

    html = page.goto(url).text()

    def style(selector, name):
        return page.locator(selector).first.evaluate(f"element => getComputedStyle(element).{name}")

    assert page.url == url and page.get_by_text("Gale warning").is_visible()
    assert style("#app", "color") == "rgb(0, 128, 0)" and style("h1", "fontSize") == "41px"
    assert style("text=In shadow", "fontSize") == "33px"
    assert page.locator("p", has_text="Block").inner_text().split() == ["Block", "after"]
    assert page.get_by_text("Tides").evaluate("link => link.href") == origin.url("/a/tides?day=1&copy=2")
    assert not re.search("<script|onclick|#123456|--idle|color:red", html)
    (icons,) = re.findall(r"font/woff2;base64,([\w+/=]+)", html)
    assert list(TTFont(io.BytesIO(base64.b64decode(icons))).getBestCmap()) == [0xE005]
    assert [len(origin.requests(path)) for path in ("/a/", "/app.js", "/s/site.css")] == [1, 1, 1]
    assert not any("artour-page" in asked.headers for asked in origin.asked)


def test_pictures_come_at_their_size_and_those_far_down_only_on_scrolling(csi, origin, page):
    original = photograph(1600, 800)
    for name in "top", "far", "far-ground":
        origin.serve(f"/{name}.jpg", original, {"Content-Type": "image/jpeg", **FRESH})
    body = f"""<style>img {{ width: 400px }}</style><img alt=top src=top.jpg?v=1>{PROSE}
        <div style="height: 9000px"></div><img alt=far src=far.jpg>
        <style>footer {{ height: 300px; background: url(far-ground.jpg) 0/cover }}</style><footer></footer>"""
    asked = []
    page.on("request", lambda request: asked.append(request.url))

    pushed_before = csi.call("link.status")["pushed_bytes"]
    with page.expect_response(re.compile("top.jpg")) as first:
        page.goto(origin.serve("/", page_of(body)))

    top_bytes = len(first.value.body())
    top, far = page.get_by_alt_text("top"), page.get_by_alt_text("far")
    assert top.evaluate("image => [image.naturalWidth, image.naturalHeight]") == [400, 200]
    assert far.bounding_box()["height"] == 200 and not any("/far" in url for url in asked)
    assert csi.call("link.status")["pushed_bytes"] - pushed_before < top_bytes + 1000
    with page.expect_response(re.compile("far-ground.jpg")):
        far.scroll_into_view_if_needed()
    wait_until(lambda: far.evaluate("image => image.naturalWidth") == 400)
    assert {each.target for each in origin.asked} == {"/", "/top.jpg?v=1", "/far.jpg", "/far-ground.jpg"}
    saving = visit(csi, top.evaluate("image => image.src"))
    assert csi.fetch(saving.headers["Location"]).body == original


def test_nothing_covers_a_lite_page_and_what_was_folded_can_be_reached(origin, page):
    body = f"""<body style="overflow: hidden">
        <nav><button>Ports</button><ul hidden><li><a href=/brest>Brest</a></ul></nav>
        <div role=tab aria-controls=fees>Fees</div>{PROSE}<div id=fees style="display: none">Ten a night</div>
        <div style="height: 3000px"></div><div><p>Foot<p style="display: none"><a href=/lost>Lost property</a></div>
        <ul><li><a href=/en>English</a><li hidden><a href=/cy>Welsh</a><li hidden><a href=/br>Breton</a></ul>
        <div style="position: fixed; inset: 0; background: #0008"></div>
        <div style="position: fixed; bottom: 0">We use cookies. <button>Accept</button></div>"""
    page.goto(origin.serve("/", page_of(body)))

    assert "cookies" not in page.content()
    for control, hidden in (
        ("text=Ports", "Brest"),
        ("text=Fees", "Ten a night"),
        ("artour-folds button", "Lost"),
        ("artour-folds button >> text=Welsh", "Breton"),
    ):
        fold = page.locator("[popover]").get_by_text(hidden)
        assert not fold.is_visible()
        page.locator(control).first.click()
        assert fold.is_visible()
        page.keyboard.press("Escape")
    assert page.evaluate("getComputedStyle(document.body).overflowY") == "visible"


def test_the_bar_offers_the_full_page_once_or_always_and_spends_no_address_again(site, page):
    def once_only(asked):
        return (
            (200, HTML, page_of(PROSE + DRAWS)) if len(site.requests("/once")) == 1 else (410, HTML, "Spent")
        )

    site.serve("/once", once_only)
    site.serve("/next", page_of(PROSE + DRAWS))
    once, following = (site.url(path, f"{site.scheme}-choosing.test") for path in ("/once", "/next"))
    bar = page.locator("artour-bar aside")

    page.goto(once)
    assert re.search(r"Lite page · Full page \(about [\d.]+ k?B, \d+ s, costs 0.00\)", bar.inner_text())
    bar.get_by_text("Full page").click()
    page.wait_for_function("document.scripts.length")
    assert page.url == once and len(site.requests("/once")) == 1

    page.goto(following)
    bar.get_by_text("Always for this site").click()
    page.wait_for_function("document.scripts.length")
    assert "<script" in page.goto(following + "?2").text()
    bar.get_by_text("Back to lite pages").click()
    bar.get_by_text("Lite page", exact=True).wait_for()


def test_the_page_held_for_one_sign_in_is_never_the_full_page_of_another(csi, origin):
    def own(asked):
        return 200, HTML, page_of(f"{PROSE} For {asked.headers['Cookie']}")

    def alike(asked):
        return 200, HTML | {"X-Token": asked.headers["Cookie"]}, page_of(PROSE)

    def choose_full(path, cookie):
        assert visit(csi, origin.url(f"{RESERVED_PATH}full/once{path}"), Cookie=cookie).status == 303

    anna, ben = "sessionid=anna0123456789abcdef", "sessionid=ben0123456789abcdef"
    assert form_of(visit(csi, url := origin.serve("/own", own), Cookie=anna)) == "lite"
    choose_full("/own", anna)
    assert f"For {ben}" in visit(csi, url, Cookie=ben).text

    url = origin.serve("/alike", alike)
    assert [form_of(visit(csi, url, Cookie=each)) for each in (anna, ben)] == ["lite", "lite"]
    choose_full("/alike", anna)
    assert visit(csi, url, Cookie=anna).headers["X-Token"] == anna and len(origin.requests("/alike")) == 2


@pytest.mark.parametrize("form", ["lite", "text"])
def test_a_plain_form_works_offline_though_scripts_filled_it_in(csi, origin, page, form):
    csi.call("settings.change", changes={"pages": form})
    body = f"""{PROSE}<table><form method=post action=/report><tr><td><label>Vessel <input name=vessel></label>
        <input name=zone><input type=hidden name=_token value=t1><input name=trap style="display: none">
        <button>Send</button></td></tr></form></table><script>document.forms[0].zone.value = 'UTC'</script>"""
    origin.serve("/report", lambda asked: (303, {"Location": "/thanks"}, ""))
    origin.serve("/thanks", page_of(f"Thank you. {PROSE}{DRAWS}"))
    url = origin.serve(
        "/", page_of(body).encode("cp1252"), {"Content-Type": "text/html; charset=windows-1252"}
    )
    assert page.goto(url).headers["artour-page"].startswith(form)

    csi.cut()
    page.reload()
    assert f"{form.capitalize()} page" in page.locator("artour-bar aside").inner_text()
    page.get_by_label("Vessel").fill("Hélène")
    page.get_by_role("button", name="Send").click()
    wait_until(lambda: any(entry["method"] == "POST" for entry in csi.entries()))
    csi.reconnect()

    (entry,) = wait_until(
        lambda: [e for e in csi.entries() if e["method"] == "POST" and e["state"] == "done"]
    )
    (sent,) = origin.requests("/report")
    assert sent.body == b"vessel=H%E9l%E8ne&zone=UTC&_token=t1&trap="
    assert "not checked" not in entry["note"]


def test_what_needs_scripts_says_so_before_the_user_types(origin, page):
    body = f"""{PROSE}<form id=booking><input name=berth><textarea name=note></textarea><button>Book</button></form>
        <form><input name=q><button>Search</button></form><canvas width=400 height=300></canvas>
        <form method=post action=/news><input name=mail><input type=hidden name=recaptcha_token>
        <button>Join</button></form>
        <script>booking.onsubmit = event => {{ event.preventDefault(); booking.append("is " + "missing") }}</script>"""
    page.goto(origin.serve("/", page_of(body)))

    assert [field.is_disabled() for field in page.locator("form :is(input, textarea)").all()] == [
        True,
        True,
        False,
        True,
    ]
    assert page.get_by_text("This part needs scripts").is_visible() and "is missing" not in page.content()
    page.locator("artour-note", has_text="This form needs scripts").get_by_role("link").click()
    page.wait_for_function("document.scripts.length")
    assert page.locator("textarea").is_enabled() and len(origin.requests("/")) == 1


def test_a_chart_is_a_picture_and_what_only_a_script_answers_says_so_when_pressed(origin, page):
    body = f"""<nav style="position: fixed; top: 0; width: 100%">Harbour</nav>{PROSE}
        <canvas id=tide aria-label=Tide width=400 height=200></canvas><p><a href=#>Next</a> <button>Sort</button>
        <span role=button>Share</span><h1 style="position: absolute; right: 0; opacity: 0">Late headline</h1>
        <div style="position: relative; padding-top: 200px">
        <iframe src=/film style="position: absolute; top: 0; width: 100%; height: 100%; border: 0"></iframe></div>
        <div style="height: 3000px"></div><script>const pen = tide.getContext('2d');
        requestAnimationFrame(() => {{ pen.fillStyle = 'red'; pen.fillRect(0, 0, 200, 200) }})</script>"""
    page.goto(origin.serve("/", page_of(body)))

    chart = Image.open(io.BytesIO(page.get_by_alt_text("Tide").screenshot())).convert("RGB")
    assert chart.getpixel((100, 100))[1] < 20 < 235 < chart.getpixel((300, 100))[1]
    note = page.get_by_text("That needs scripts")
    for control, dismiss in (
        ("Next", page.get_by_text("Close", exact=True).click),
        ("Sort", lambda: page.keyboard.press("Escape")),
        ("Share", lambda: page.keyboard.press("Escape")),
    ):
        page.get_by_text(control).click()
        assert note.get_by_role("link", name="Open the full page").is_visible()
        dismiss()
        note.wait_for(state="hidden")
    frame = page.locator("artour-note", has_text="Here is a frame")
    assert frame.bounding_box() == frame.locator("..").bounding_box()
    assert page.get_by_text("Late headline").evaluate("h1 => getComputedStyle(h1).opacity") == "1"
    page.evaluate("scrollTo(0, 500)")
    assert page.locator("nav").bounding_box()["y"] == -500


def test_a_page_is_drawn_at_the_width_of_the_window_that_showed_the_last(csi, origin, browser):
    head = "<style>b { display: none } @media (max-width: 900px) { b { display: inline } }</style>"
    url = origin.serve("/", page_of(f"<b>Narrow</b>{PROSE}", head))
    with new_tab(browser) as tab:
        tab.set_extra_http_headers({"User-Agent": "Mozilla/5.0 (a narrow window)"})
        tab.set_viewport_size({"width": 830, "height": 700})
        with tab.expect_response("**/width/820"):
            tab.goto(url)
        assert not tab.get_by_text("Narrow").is_visible()
        tab.reload()
        assert tab.get_by_text("Narrow").is_visible()


def test_programs_scripts_and_downloads_get_exact_bytes_beside_a_lite_copy(csi, origin):
    served = page_of(PROSE + DRAWS)
    url = origin.serve("/", served, HTML | FRESH)
    assert "Drawn by a script" in visit(csi, url).text and visit(csi, url).is_hit
    by_script = {**BROWSER, "Sec-Fetch-Mode": "cors", "Sec-Fetch-Dest": "empty", "artour-page": "lite"}

    csi.cut()
    assert [csi.fetch(url, headers=each).status for each in ({}, by_script)] == [504, 504]
    assert form_of(visit(csi, url)) == "lite"
    assert url in [hit["url"] for hit in csi.call("search.saved", text="drawn harbour")]
    csi.reconnect()

    assert [csi.fetch(url, headers=each).text for each in ({}, by_script)] == [served, served]
    assert form_of(visit(csi, url)) == "lite"
    assert visit(csi, url, **{"Cache-Control": "no-transform"}).text == served
    for path, field in (
        ("/n", {"Cache-Control": "no-transform"}),
        ("/d", {"Content-Disposition": "attachment"}),
    ):
        assert visit(csi, origin.serve(path, served, HTML | field)).text == served


def test_kept_sites_sign_ins_and_replies_to_forms_stay_full(csi, origin):
    served = page_of(PROSE + DRAWS)
    box = "<form method=post action=/session><input name=user><input name=pass type=password><button>Go</button></form>"
    origin.fallback = lambda asked: (200, HTML, served)
    origin.serve("/post", lambda asked: (303, {"Location": "/result"}, ""))
    origin.serve("/door", f"<title>Sign in</title>{box}{PROSE}{DRAWS}")
    csi.call("cache.keep", site="kept.test")

    for url in origin.url("/", "kept.test"), origin.url("/login"), origin.url("/back?code=1&state=2"):
        assert visit(csi, url).text == served
    assert "<script" in visit(csi, origin.url("/door")).text
    assert csi.submit(origin.url("/reply"), b"a=1", BROWSER).text == served
    assert csi.submit(origin.url("/post"), b"a=1", BROWSER).status == 303
    assert visit(csi, origin.url("/result")).text == served
    assert form_of(visit(csi, origin.serve("/boxed", page_of(box + PROSE + DRAWS)))) == "lite"
    front = page_of(f"<h1>Tides</h1>{PROSE * 10}<h1>Log in</h1>{box}")
    assert form_of(visit(csi, origin.serve("/front", front))) == "lite"


def test_rendering_only_reads_obeys_block_lists_and_keeps_cookies_in_their_place(csi, origin, tmp_path):
    (blocked := tmp_path / "hosts").write_text("0.0.0.0 tracker.test\n")
    csi.call("blocks.add", file=str(blocked))
    other = origin.url("/other", "other.test")
    script = f"""app.textContent = `Read [${{document.cookie}}] [${{localStorage.seen}}]`; localStorage.seen = 1;
        fetch('/write', {{method: 'POST', body: 'x'}}); navigator.sendBeacon('/write', 'x'); fetch('/logout');
        new Worker(URL.createObjectURL(new Blob([`fetch('{origin.url("/write")}', {{method: 'PUT'}})`])));
        new WebSocket('{origin.url("/write").replace("https", "wss")}'); open('/write');
        fetch('/own'); fetch('/admin/own'); fetch('{other}', {{credentials: 'include', mode: 'no-cors'}});"""
    body = f"""{PROSE}<div id=app></div><script src={origin.url("/t.js", "tracker.test")}></script>
        <iframe name=f></iframe><form method=post action=/write target=f></form>
        <script>{script} document.forms[0].submit()</script>"""
    origin.serve("/own", "", {"Set-Cookie": "renewed=2"})
    origin.serve("/admin/set", "", {"Set-Cookie": "admin=secret-two; Path=/admin"})
    url = origin.serve("/admin/", page_of(body))
    visit(csi, origin.url("/admin/set"), Cookie="session=secret-one")

    try:
        replies = [visit(csi, url, Cookie="session=secret-one; admin=secret-two"), visit(csi, url + "?2")]
    finally:
        csi.call("blocks.remove", file=str(blocked))

    assert all("Read [] [undefined]" in reply.text and "may lack parts" in reply.text for reply in replies)
    assert "may lack parts" not in visit(csi, origin.serve("/whole", page_of(PROSE + DRAWS))).text
    assert not [each for each in origin.asked if each.path in ("/write", "/t.js", "/logout")]
    assert [each.headers["Cookie"] for each in origin.requests("/own")] == ["session=secret-one", None]
    assert "admin=secret-two" in origin.requests("/admin/own")[0].headers["Cookie"]
    assert [each.headers["Cookie"] for each in origin.requests("/other")] == [None, None]
    assert replies[0].headers.get_all("Set-Cookie") == ["renewed=2; Path=/"]


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("<div id=app></div><script>broken(</script>", "it came out empty"),
        (f"{PROSE}<script>location = '/elsewhere'</script>", "its scripts lead on to another page"),
        (f"{PROSE}<script>location.reload()</script>", "its scripts lead on to another page"),
        (
            "Wait<script>if (!document.cookie) { document.cookie = 'a=1'; location.reload() }</script>",
            "it came out empty",
        ),
    ],
)
def test_a_render_that_fails_falls_back_to_the_served_page_and_says_so(csi, origin, body, why):
    text = visit(csi, origin.serve("/", page_of(body))).text

    assert body in text and f"<b>Full page</b>, because {why}" in text
    assert [each.path for each in origin.asked] == ["/"]


def test_a_page_is_drawn_though_it_reloads_itself_or_waits_for_another_site(csi, origin):
    reloads = "<script>if (!localStorage.zone) { localStorage.zone = 'UTC'; location.reload() }</script>"
    assert "Drawn by a script" in visit(csi, origin.serve("/", page_of(reloads + PROSE + DRAWS))).text
    assert len(origin.requests("/")) == 1

    drawn = threading.Event()
    origin.serve("/slow.js", lambda asked: drawn.wait(60) and (200, SCRIPT, ""))
    waits = f"<script src={origin.url('/slow.js', 'stalled.test')}></script>"
    try:
        assert "Drawn by a script" in visit(csi, origin.serve("/waits", page_of(waits + PROSE + DRAWS))).text
    finally:
        drawn.set()


@pytest.mark.parametrize("form", ["lite", "text"])
def test_a_page_that_leads_on_after_a_pause_still_does(csi, origin, form):
    csi.call("settings.change", changes={"pages": form})

    def refresh_in(path, head):
        reply = visit(csi, origin.serve(path, page_of(PROSE, head)))
        assert form_of(reply) == form
        return re.findall(r'http-equiv="?refresh"? content="([^"]*)', reply.text)

    assert refresh_in("/a/moved", "<meta http-equiv=Refresh content='5; URL=new'>") == [
        f"5;url={origin.url('/a/new')}"
    ]
    assert not refresh_in("/news", "<meta http-equiv=refresh content=600>")
    assert not refresh_in("/app", "<noscript><meta http-equiv=refresh content='0;url=/plain'></noscript>")


def test_a_link_to_a_view_that_scripts_show_leads_to_the_full_page_at_that_view(origin, page):
    script = "<script>app.textContent = 'View ' + location.hash</script>"
    page.goto(
        url := origin.serve(
            "/", page_of(f"<a href=#/in>In</a> <a href=#/out>Out</a>{PROSE}<p id=app></p>{script}")
        )
    )

    page.get_by_text("Out", exact=True).click()
    page.get_by_role("link", name="Open the full page").click()

    page.get_by_text("View #/out").wait_for()
    assert page.url == f"{url}#/out"


def test_a_page_under_a_dialog_is_sharp_and_can_be_clicked(origin, page):
    body = f"""<body style="pointer-events: none"><main inert style="filter: blur(4px)">
        <a href=/next>Next</a>{PROSE}</main>
        <div style="position: fixed; inset: 0; z-index: 9; background: #0008; pointer-events: auto"></div>
        <div role=dialog style="position: fixed; top: 40%">Subscribe <button>No</button></div>"""
    origin.serve("/next", page_of(PROSE))
    page.goto(origin.serve("/", page_of(body)))

    assert page.locator("main").evaluate("main => getComputedStyle(main).filter") == "none"
    page.get_by_text("Next").click()
    page.wait_for_url("**/next")


def test_films_sprites_animations_and_lazy_pictures_look_as_they_did(origin, page):
    for name in "poster", "far":
        origin.serve(f"/{name}.jpg", photograph(1600, 800), {"Content-Type": "image/jpeg", **FRESH})
    symbols = "".join(
        f'<symbol id="i{n}" viewBox="0 0 9 9"><path d="M0 0h9v{n}H0z"/></symbol>' for n in range(10)
    )
    sheet = f'<svg xmlns="http://www.w3.org/2000/svg">{symbols}</svg>'
    origin.serve("/icons.svg", sheet, {"Content-Type": "image/svg+xml"})
    body = f"""<style>header {{ position: relative; height: 300px; color: white }} h1 {{ opacity: 0 }}
        header video {{ position: absolute; width: 600px; height: 100%; z-index: -1 }} img {{ width: 800px }}</style>
        <header><video autoplay muted poster=poster.jpg src=film.mp4></video><h1 id=motto>Sail</h1></header>
        <svg width=90 height=90><use href="icons.svg#i3"/></svg>{PROSE}
        <div style="height: 9000px"></div><img alt=far loading=lazy src=far.jpg>
        <script>motto.animate({{opacity: 1}}, {{duration: 300, fill: 'forwards'}})</script>"""
    asked = []
    page.on("request", lambda request: asked.append(request.url))

    origin.serve("/", page_of(body))
    # On a host of its own, since Chromium may load early what earlier pages of a host showed first.
    html = page.goto(origin.url("/", "films.test")).text()

    assert page.get_by_alt_text("far").get_attribute("loading") == "lazy"
    assert "poster.jpg?artour-fit=600x300" in page.locator("video").get_attribute("poster")
    assert page.locator("h1").evaluate("motto => getComputedStyle(motto).opacity") == "1"
    assert page.locator("use").evaluate("use => use.getBBox().height") == 30 and html.count("<symbol") == 1
    assert page.get_by_alt_text("far").bounding_box()["height"] == 400
    assert not [url for url in asked if re.search("icons.svg|film.mp4|far.jpg", url)]


def test_a_second_page_is_differenced_against_the_first(csi, origin):
    chance = random.Random(2)
    menu = "".join(
        f"<a href=/{chance.randbytes(8).hex()}>{chance.randbytes(6).hex()}</a> " for _ in range(400)
    )
    costs = []
    for name in "first", "second":
        origin.serve(f"/{name}", page_of(f"<nav>{menu}</nav><h1>{name}</h1>{PROSE}{DRAWS}"))
        before = csi.call("link.status")["received_bytes"]
        assert form_of(visit(csi, origin.url(f"/{name}", "twice.test"))) == "lite"
        costs.append(csi.call("link.status")["received_bytes"] - before)

    assert costs[1] < costs[0] / 5


def test_a_text_page_has_what_scripts_built_with_the_main_content_first(csi, origin):
    csi.call("profiles.use", name="minimal")
    origin.serve("/chart.jpg", photograph(400, 400)[:7500], {"Content-Type": "image/jpeg"})
    menu = "".join(f"<a href=/{number}>Port {number}</a>" for number in range(5))
    body = f"<nav>{menu}</nav><main>{PROSE}{DRAWS}<img src=chart.jpg alt=Chart width=400 height=400></main>"

    text = visit(csi, origin.serve("/", page_of(body))).text

    assert text.index("Drawn by a script") < text.index("<details>") < text.index("<a href=/4>Port 4</a>")
    assert "<a href=/chart.jpg>[Chart, 8 kB]</a>" in text and "<b>Text page</b>" in text


def test_a_queued_page_comes_lite_or_with_what_its_scripts_load(csi, origin):
    origin.serve("/late.js", "app.textContent = 'Came late'", SCRIPT)
    loader = "<script>document.write('<script src=la' + 'te.js></' + 'script>')</script>"
    origin.fallback = lambda asked: (200, HTML, page_of(f"{PROSE}<div id=app></div>{loader}"))

    csi.cut()
    visit(csi, origin.url("/lite"))
    csi.reconnect()
    csi.wait_for_states("done")
    csi.call("profiles.use", name="mobile")
    csi.cut()
    assert "Came late" in visit(csi, origin.url("/lite")).text
    assert csi.fetch(origin.url("/late.js")).status == 504

    visit(csi, origin.url("/full"))
    csi.reconnect()
    csi.wait_for_states("done", "done")
    csi.cut()
    assert loader in visit(csi, origin.url("/full")).text
    assert csi.fetch(origin.url("/late.js")).status == 200


def test_a_full_page_on_a_metered_link_has_no_text_font_and_no_picture_wider_than_the_screen(
    csi, origin, page
):
    csi.call("profiles.use", name="mobile")
    origin.serve("/wide.jpg", photograph(2560, 320), {"Content-Type": "image/jpeg"})
    origin.serve("/words.ttf", TEXT_FONT, FRESH)
    origin.serve("/icons.ttf", ICON_FONT, FRESH)
    faces = "".join(
        f"@font-face {{ font-family: {name}; src: url({name}.ttf), url({name}.otf) }}"
        for name in ("words", "icons")
    )
    body = f"""<style>{faces}</style><span style='font-family: words, serif'>Words</span><br>
        <span style='font-family: serif'>Words</span><p style='font-family: icons'>&#xe001;"""

    with page.expect_response("**/wide.jpg") as picture:
        page.goto(origin.serve("/", page_of(f"{body}<img src=wide.jpg>")))

    states = page.evaluate("document.fonts.ready.then(fonts => [...fonts].map(font => font.status))")
    assert states == ["loaded", "loaded"] and not origin.requests("/words.otf")
    in_words, in_own_font = (each.bounding_box()["width"] for each in page.locator("span").all())
    assert in_words == in_own_font
    assert page.locator("img").bounding_box()["width"] == 2560
    pixels = base64.b64decode(re.search(r'base64,([^"]+)', picture.value.text())[1])
    assert Image.open(io.BytesIO(pixels)).size == (1280, 160)
    assert csi.fetch(origin.url("/words.ttf")).body == TEXT_FONT


def test_with_no_chromium_text_comes_from_the_served_page_and_the_remedy_is_named(world, origin, monkeypatch):
    monkeypatch.setenv("PATH", "/nonexistent")
    csi, ssi = world.pair(pages="lite")
    url = origin.serve("/", page_of(PROSE + DRAWS))
    remedy = "`sudo apt-get install chromium`"

    full = visit(csi, url).text
    csi.call("settings.change", changes={"pages": "text"})
    text = visit(csi, url).text

    assert DRAWS in full and remedy in full
    assert "<script" not in text and "The tide turns" in text and remedy in text
    assert remedy in ssi.run("doctor").stdout and remedy in ssi.log
