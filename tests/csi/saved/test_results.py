"""A queued page is complete, and says so only when it is."""

import random

from tests.support.browser import chromium
from tests.support.origin import HTML
from tests.support.pictures import CSS, PNG, SCRIPT, colour_of, png
from tests.support.processes import wait_until

RICH = """<!doctype html><title>Tides</title><link rel=stylesheet href=/main.css>
<script type=module src=/main.js></script><h1>Tides</h1>
<img id=sized srcset="/1x.png 1x, /2x.png 2x, /3x.png 3x" src=/1x.png>
<div style="height: 9000px"></div><img id=lazy loading=lazy src=/lazy.png>"""


def serve_rich(origin):
    origin.serve("/main.css", '@import "type.css";', CSS)
    face = "@font-face { font-family: Log; src: url(log.woff2) }"
    origin.serve("/type.css", face + "h1 { font-family: Log; color: rgb(1, 2, 3) }", CSS)
    origin.serve("/log.woff2", b"wOF2", {"Content-Type": "font/woff2"})
    origin.serve("/main.js", 'import {word} from "./word.js"; document.title = word;', SCRIPT)
    origin.serve("/word.js", 'export const word = "imported";', SCRIPT)
    for name in ("1x", "2x", "3x", "lazy"):
        origin.serve(f"/{name}.png", png(30), PNG)
    return origin.serve("/tides", RICH)


def test_a_queued_page_renders_offline_at_two_densities_from_one_size(csi, origin, tmp_path):
    url = serve_rich(origin)
    csi.call("queue.add", urls=[url])
    csi.wait_for_states("done")
    csi.cut()
    for density in (1, 2):
        with chromium(csi, tmp_path / str(density), device_scale_factor=density) as browser:
            page, statuses = browser.pages[0], {}
            page.on("response", lambda reply, seen=statuses: seen.update({reply.url: reply.status}))
            page.goto(url)
            page.locator("#lazy").scroll_into_view_if_needed()
            page.wait_for_function("[...document.images].every(image => image.naturalWidth)")
            assert (page.title(), colour_of(page, "h1")) == ("imported", "rgb(1, 2, 3)")
            assert statuses[origin.url("/log.woff2")] == statuses[origin.url(f"/{density}x.png")] == 200
    assert sum(len(origin.requests(f"/{size}x.png")) for size in (1, 2, 3)) == 1


def test_a_page_is_not_done_while_a_needed_part_is_missing(csi, origin):
    url = serve_rich(origin)
    origin.serve("/word.js", status=503)
    csi.call("queue.add", urls=[url])
    [entry] = csi.wait_for_states("failed")
    assert "1 of its pictures" in entry["note"]
    assert [page["missing"] for page in csi.call("cache.pages", search=url)] == [1]

    serve_rich(origin)
    csi.call("cache.refresh", urls=[url])
    wait_until(lambda: csi.call("cache.pages", search=url)[0]["missing"] == 0)


def test_a_page_is_done_without_what_nobody_could_fetch_or_would_miss(csi, origin):
    origin.serve("/icon.png", status=500)
    origin.serve("/count.js", status=503)
    tracker = origin.url("/count.js", host="tracker.test")
    text = f"""<link rel=icon href=/icon.png><script async src={tracker}></script>
        <h1>Log</h1><img src=/gone.png><img src=https://unknown.test/pixel.gif>"""
    csi.call("queue.add", urls=[origin.serve("/log", text)])
    assert csi.wait_for_states("done")[0]["note"] == ""
    assert all(origin.requests(path) for path in ("/icon.png", "/count.js", "/gone.png"))


def test_an_embed_that_fails_once_is_tried_again(csi, origin):
    statuses = iter([503, 200])
    origin.serve("/chart.png", lambda asked: (next(statuses), PNG, png(8)))
    csi.call("queue.add", urls=[origin.serve("/log", "<img src=/chart.png>", HTML)])
    csi.wait_for_states("done")


def test_a_large_download_resumes_after_either_end_is_killed(world, origin):
    csi, ssi = world.pair()
    atlas = random.Random(1).randbytes(6_000_000)
    url = origin.serve("/atlas.bin", atlas, {"Content-Type": "application/octet-stream"})
    csi.link.bytes_per_s = 1_000_000
    csi.call("queue.add", urls=[url])
    for end, at_bytes in ((csi, 2_000_000), (ssi, 4_000_000)):
        wait_until(lambda at=at_bytes: csi.link.down_bytes > at)
        end.kill()
        end.start()
        csi.wait_for_link("up")
    csi.link.bytes_per_s = None
    csi.wait_for_states("done")
    csi.cut()
    assert csi.navigate(url).body == atlas
    assert csi.link.down_bytes < 1.25 * len(atlas)
    assert len(origin.requests("/atlas.bin")) == 1
