"""What one click may bring, and what a page may do by itself."""

import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import closing
from http.client import HTTPConnection

import pytest

from tests.support.costs import FILE, noise
from tests.support.origin import HTML
from tests.support.pictures import SCRIPT
from tests.support.processes import wait_until

PAGES_OWN = {"User-Agent": "Mozilla/5.0", "Sec-Fetch-Mode": "cors", "Sec-Fetch-Site": "same-origin"}


def heavy_page(origin, seed, tag):
    """Ten files of 50 kB, of which the page names half and its script asks for the rest."""
    for number in range(10):
        origin.serve(
            f"/{number}", noise(50_000, f"{seed} {number}"), {**SCRIPT, "Cache-Control": "max-age=99"}
        )
    asking = "[5, 6, 7, 8, 9].map(n => fetch('/' + n).then(r => r.blob()))"
    script = f"<script>Promise.all({asking}).then(() => document.title = 'Whole')</script>"
    return origin.serve("/", "<title>Heavy</title>" + script + "".join(tag.format(n) for n in range(5)))


@pytest.mark.parametrize("where", ["tab", "meter"])
def test_a_page_stops_at_the_limit_with_all_that_it_loads_and_goes_on_at_a_yes(
    csi, origin, page, profile, where
):
    profile(ask_above_mb=0.15)
    before, url = csi.link.total_bytes, heavy_page(origin, where, "<img src=/{}>")
    page.goto(url, wait_until="commit")
    (question,) = wait_until(lambda: csi.call("meter.report")["questions"])
    assert question["url"] == url and question["text"] == csi.call("link.status")["warning"]
    assert csi.fetch(origin.serve("/other", "other")).text == "other"
    assert 140_000 < csi.link.total_bytes - before < 190_000
    if where == "tab":
        page.reload()
        page.get_by_role("link", name="Load all of it").click()
    else:
        meter = page.context.new_page()
        meter.goto("http://artour.web.express/meter/")
        meter.get_by_role("button", name="Go on").click()
    wait_until(lambda: page.wait_for_timeout(20) or page.title() == "Whole")
    assert csi.link.total_bytes - before < (530_000 if where == "meter" else 700_000)


def test_a_queued_page_is_held_once_it_is_over_the_limit_with_its_embeds(csi, origin, profile):
    profile(ask_above_mb=0.11)
    before = csi.link.total_bytes
    csi.call("queue.add", urls=[heavy_page(origin, "queued", "<script src=/{}></script>")])
    (entry,) = csi.wait_for_states("held")
    assert "and has more" in entry["note"] and csi.link.total_bytes - before < 130_000
    csi.call("queue.release", ids=[entry["id"]])
    assert csi.wait_for_states("done")[0]["result_bytes"] > 250_000
    assert csi.link.total_bytes - before < csi.entries()[0]["result_bytes"] + 50_000


def test_a_scripts_large_upload_waits_for_a_yes_and_a_programs_is_refused(csi, origin, profile):
    profile(ask_above_mb=0.1)
    url, data = origin.serve("/attach", "taken"), noise(150_000)
    assert "is 150 kB, and the link is metered. It was not sent" in csi.fetch(url, "PUT", FILE, data).text
    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(csi.fetch, url, "PUT", PAGES_OWN, data)
        wait_until(lambda: csi.call("meter.report")["questions"])
        assert not origin.asked
        csi.call("meter.answer", url=url, yes=True)
        assert reply.result().text == "taken" and origin.asked[0].body == data


@pytest.mark.parametrize("is_redirected", [False, True])
def test_what_a_form_brings_stops_at_the_limit_too(csi, origin, profile, is_redirected):
    profile(ask_above_mb=0.1)
    before, data = csi.link.total_bytes, noise(400_000, is_redirected)
    origin.serve("/app.js", data, SCRIPT)
    origin.serve("/thanks", "<script src=/app.js></script>")
    reply = (b"", {"Location": "/thanks"}, 303) if is_redirected else (data, FILE)
    with ThreadPoolExecutor(1) as pool:
        sent = pool.submit(csi.submit, origin.serve("/report", *reply), b"a=1")
        (question,) = wait_until(lambda: csi.call("meter.report")["questions"])
        assert csi.link.total_bytes - before < 130_000
        csi.call("meter.answer", url=question["url"], yes=True)
        assert sent.result().body == reply[0]
    wait_until(lambda: csi.link.total_bytes - before > len(data))
    assert len(origin.requests("/report")) == 1


@pytest.mark.parametrize("yes", [True, False])
def test_an_upload_of_unknown_size_stops_at_the_limit(csi, plain_origin, profile, yes):
    profile(ask_above_mb=0.1)
    before, url = csi.link.total_bytes, plain_origin.serve("/backup", "taken")
    chunks = [noise(50_000, number) for number in range(8)]

    def upload():
        with closing(HTTPConnection("127.0.0.1", csi.port, timeout=40)) as connection:
            connection.request("PUT", url, iter(chunks))
            return connection.getresponse().read()

    with ThreadPoolExecutor(1) as pool:
        reply = pool.submit(upload)
        wait_until(lambda: csi.call("meter.report")["questions"])
        csi.call("meter.answer", url=url, yes=yes)
        assert (b"taken" if yes else b"The rest was not sent") in reply.result()
    assert [each.body for each in plain_origin.asked] == [b"".join(chunks)] * yes
    assert yes or csi.link.total_bytes - before < 110_000


def test_reads_that_keep_bringing_the_same_answer_are_slowed_and_get_no_stale_one(csi, origin, profile):
    profile()
    answer = ["same"]
    origin.serve("/poll", lambda asked: (200, {"Cache-Control": "no-store"}, answer[0]))

    def poll():
        return csi.fetch(origin.url(f"/poll?_={time.time() * 1000:.0f}"), headers=PAGES_OWN).text

    assert [poll() for _ in range(4)] == ["same"] * 4
    with ThreadPoolExecutor(8) as pool:
        replies = [pool.submit(poll) for _ in range(8)]
        time.sleep(1)
        answer[0] = "new"
        assert [each.result() for each in replies] == ["new"] * 8 and len(origin.asked) == 5
    began_at = time.monotonic()
    assert poll() == "new" and time.monotonic() - began_at < 2


def test_a_read_by_post_is_slowed_too_in_spite_of_heartbeats_and_each_is_sent(csi, origin, profile):
    profile()

    def post(path):
        fields = {**PAGES_OWN, "Content-Type": "application/json"}
        return csi.fetch(origin.serve(path, "same"), "POST", fields, b'{"experiment": 1}').text

    def is_slowed():
        return not wait(replies, timeout=0.3).done and len(origin.requests("/runs/search")) == 4

    assert [post("/runs/search") for _ in range(4)] == ["same"] * 4
    with ThreadPoolExecutor(2) as pool:
        replies = [pool.submit(post, "/runs/search") for _ in range(2)]
        assert is_slowed() and post("/heartbeat") and is_slowed()
        assert [each.result() for each in replies] == ["same"] * 2
    assert [each.body for each in origin.requests("/runs/search")] == [b'{"experiment": 1}'] * 6


@pytest.mark.parametrize(
    "start",
    ["<link rel=stylesheet href=/slow.css>", "<body>" + "<p>Text to read. " * 60],
    ids=["blank", "begun"],
)
def test_a_page_that_is_cut_is_queued_and_its_tab_says_so(csi, origin, page, profile, start):
    profile()
    origin.serve("/slow.css", f"/*{noise(100_000).hex()}*/", {"Content-Type": "text/css"})
    filler = noise(150_000, start).hex()
    url = origin.serve("/", f"{start}<script>'{filler}'</script><title>Whole</title>", HTML)
    csi.link.bytes_per_s, before = 40_000, csi.link.total_bytes
    page.goto(url, wait_until="commit")
    wait_until(lambda: csi.link.total_bytes - before > 20_000)
    if "<body>" in start:
        page.get_by_text("Text to read").first.wait_for()
    csi.cut()
    if "<body>" in start:
        page.get_by_role("alert").get_by_text("It is queued as entry").wait_for()
    else:
        page.get_by_role("heading", name="Queued for later").wait_for()
    csi.link.bytes_per_s = None
    csi.reconnect()
    csi.wait_for_states("done")
    if "<body>" in start:
        assert csi.link.total_bytes - before < 200_000
    else:
        wait_until(lambda: page.wait_for_timeout(20) or page.title() == "Whole")
