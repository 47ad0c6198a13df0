import socket
from contextlib import closing

import pytest

from tests.support.apps import mediawiki
from tests.support.packages import linking, packaged, refreshed
from tests.support.pictures import png
from tests.support.processes import wait_until
from tests.support.programs import need

SCRIPT = {"Content-Type": "text/javascript"}


@pytest.fixture(autouse=True)
def _chromium():
    need("chromium", "chromium")


def test_a_packaged_mediawiki_page_works_offline_with_its_scripts(csi, page, tmp_path):
    with mediawiki(tmp_path / "wiki") as wiki:
        wiki.write("tides", '{| class="wikitable sortable"\n! Port\n|-\n| Wick\n|-\n| Ayr\n|}')
        url = f"http://wiki.test:{wiki.port}{wiki.view_path('tides')}"
        assert packaged(csi, "wiki", url, scripts="auto")["ready"] == 1
    csi.cut()
    for _ in range(2):
        page.goto(url)
        # The heading sorts only once a module that another script asked for has run.
        page.click("th.headerSort")
        assert page.locator("table.sortable td").all_inner_texts() == ["Ayr", "Wick"]


def test_what_scripts_fetch_passes_the_guard_and_nothing_else_leaves_the_browser(world, plain_origin):
    origin, csi = plain_origin, world.csi(world.ssi(flags=("--allow-net", "127.0.0.1/32")))
    with (
        closing(socket.create_server(("127.0.0.2", 0))) as inside,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(inside.getsockname())
        place = "{}:{}".format(*inside.getsockname())
        origin.serve("/hop", "", {"Location": f"http://{place}/"}, 302)
        data = origin.serve("/data", "Tides")
        url = origin.serve(
            "/",
            f"""<link rel=preconnect href="http://{place}"><script>
            fetch("/da" + "ta"); fetch("/hop"); fetch("http://{place}/"); new WebSocket("ws://{place}/");
            fetch("/write", {{method: "POST"}});
            new Worker(URL.createObjectURL(new Blob(['fetch("http://{place}/")'])));
            const peer = new RTCPeerConnection({{iceServers: [{{urls: "stun:{place}"}}]}});
            peer.createDataChannel(""); peer.setLocalDescription();
            </script>""",
        )
        packaged(csi, "app", url, scripts="all")
        for listener, take in (inside, inside.accept), (udp, lambda: udp.recv(1)):
            listener.setblocking(False)
            with pytest.raises(BlockingIOError):
                take()
    assert not origin.requests("/write")
    origin.serve("/data", "New tides")
    refreshed(csi, "app")
    csi.cut()
    assert csi.fetch(data).text == "New tides"


def test_pages_whose_scripts_show_nothing_new_are_soon_spared_the_browser_unless_their_code_differs(
    csi, origin
):
    origin.serve("/app.js", "fetch('/seen?' + location.pathname)", SCRIPT)
    template = "<script src=/app.js></script><script>var title = 'Page {}', modules = ['site.base']</script>"
    origin.fallback = lambda asked: (200, {"Content-Type": "text/html"}, template.format(asked.path))
    origin.serve("/d", f"{template}<p class=label>Note</p>")
    origin.serve("/seen", "", status=404)
    origin.serve("/e", template + linking("map"))
    origin.serve("/map", "<script src=/app.js></script><script>fetch('/ti' + 'les')</script>")
    package = packaged(csi, "plain", origin.serve("/", linking(*"abcde")), depth=2, scripts="auto")
    assert len(package["pages"]) == 7
    assert len(origin.requests("/seen")) == 4 and origin.requests("/tiles")


@pytest.mark.parametrize("form", ["lite", "text"])
def test_a_package_of_lighter_pages_opens_offline_on_any_profile(csi, origin, page, form):
    origin.serve(
        "/app.js", "document.write('<p>Drawn at ' + location.pathname + '<p><a href=/next>Next</a>')", SCRIPT
    )
    origin.serve("/chart.png", png(600), {"Content-Type": "image/png"})
    body = (
        "<body><script src=/app.js></script><div style='height: 4000px'></div><img src=/chart.png width=300>"
    )
    origin.serve("/next", body)
    url = origin.serve("/", body)
    assert packaged(csi, form, url, depth=1, scope="path", exclude=["png"], form=form)["ready"] == 2
    csi.cut()

    page.goto(url)
    page.click("text=Next")
    page.get_by_text("Drawn at /next").wait_for()
    assert csi.fetch(origin.url("/app.js")).status == 504
    if form == "lite":
        page.locator("img").scroll_into_view_if_needed()
        wait_until(lambda: page.locator("img").evaluate("image => image.naturalWidth") == 300)
