"""What crosses the link, counted at the relay: caching, differencing and header reduction."""

import random
import socket
import sqlite3
from contextlib import closing

import pytest

from tests.support.origin import HTML
from tests.support.processes import wait_until

NO_STORE = {**HTML, "Cache-Control": "no-store"}


def prose(seed):
    """60 kB that no coder takes below 30 kB without a base."""
    return random.Random(seed).randbytes(30_000).hex(" ", 40).encode()


def edited(text):
    return text[:20_000] + b"something new" + text[20_100:]


def cost(csi, url, expected, **request):
    before = csi.link.total_bytes
    assert csi.fetch(url, **request).body == expected
    return csi.link.total_bytes - before


@pytest.mark.parametrize("headers", [HTML, NO_STORE], ids=["storable", "no-store"])
def test_a_revisit_costs_only_what_changed(csi, origin, headers):
    text = prose(str(headers))
    assert cost(csi, origin.serve("/", text, headers), text) > 30_000
    assert cost(csi, origin.url("/"), text) < 400
    assert cost(csi, origin.serve("/", edited(text), headers), edited(text)) < 600


def test_a_similar_page_is_a_base_on_its_own_site_alone(csi, origin):
    text = prose(1)
    csi.fetch(origin.serve("/a", text))
    assert cost(csi, origin.serve("/b", edited(text)), edited(text)) < 600
    assert cost(csi, origin.url("/b", "other.test"), edited(text)) > 30_000


def test_another_sites_request_gets_no_private_base(csi, origin):
    text = prose(2)
    csi.fetch(origin.serve("/inbox", text), headers={"Cookie": "id=1"})
    foreign = {"Sec-Fetch-Site": "cross-site", "Referer": "https://other.test/"}
    assert cost(csi, origin.serve("/search", edited(text)), edited(text), headers=foreign) > 30_000


def test_a_body_that_the_browser_abandoned_is_no_base(csi, plain_origin):
    kept, abandoned, serve = prose(11), prose(12), plain_origin.serve
    csi.fetch(serve("/kept", kept))
    url = serve("/abandoned", lambda asked: csi.link.stall() or (200, HTML, abandoned))
    with socket.create_connection(("127.0.0.1", csi.port)) as browser:
        browser.sendall(f"GET {url} HTTP/1.1\r\nHost: site.test:{plain_origin.port}\r\n\r\n".encode())
        wait_until(lambda: plain_origin.requests("/abandoned"))
    csi.run("status")
    csi.link.restore()
    csi.fetch(serve("/after", b"in line behind it"))
    # Coded against the abandoned body, it would be recalled and sent again with no base at all.
    assert cost(csi, serve("/both", kept + abandoned), kept + abandoned) < 50_000


def test_replies_to_posts_are_differenced(csi, origin):
    text = prose(3)
    csi.fetch(origin.serve("/search", text), "POST", body=b"q=1")
    assert cost(csi, origin.serve("/search", edited(text)), edited(text), method="POST", body=b"q=2") < 700


def test_uploads_are_differenced(csi, origin):
    text, url = prose(4), origin.serve("/draft", b"saved")
    assert cost(csi, url, b"saved", method="PUT", body=text) > 30_000
    assert cost(csi, url, b"saved", method="PUT", body=edited(text)) < 700
    assert origin.asked[-1].body == edited(text)


def test_repeated_headers_cost_next_to_nothing(csi, origin):
    noise = random.Random(5).randbytes(1500).hex()
    origin.fallback = lambda asked: (204, {"Content-Security-Policy": noise[:1000]}, b"")
    costs = [cost(csi, origin.url(f"/{n}"), b"", headers={"Cookie": f"id={noise}"}) for n in range(5)]
    assert costs[0] > 3000 and max(costs[2:]) < 300


def test_a_304_with_a_strong_tag_freshens_a_weak_one(csi, origin):
    text = prose(6)
    url = origin.serve("/", text, {"ETag": 'W/"v1"', "Cache-Control": "max-age=0"})
    csi.fetch(url)
    origin.serve("/", b"", {"ETag": '"v1"', "Cache-Control": "max-age=600"}, 304)
    assert cost(csi, url, text) < 400
    assert origin.asked[-1].headers["If-None-Match"] == 'W/"v1"'
    assert csi.fetch(url).is_hit and len(origin.asked) == 2


def test_the_browsers_own_validators_still_leave_a_copy_here(csi, origin):
    url = origin.serve(
        "/", lambda asked: (304 if asked.headers["If-None-Match"] else 200, {"ETag": '"1"'}, b"x")
    )
    csi.fetch(url, headers={"If-None-Match": '"1"'})
    assert origin.asked[0].headers["If-None-Match"] is None
    csi.cut()
    assert csi.fetch(url).body == b"x"


def test_devices_share_public_replies_and_never_private_ones(csi, ssi, world, origin):
    other, text = world.csi(ssi), prose(7)
    url = origin.serve("/public", b"for all", {"Cache-Control": "max-age=600"})
    assert csi.fetch(url).body == other.fetch(url).body and len(origin.asked) == 1

    headers = {**HTML, "Cache-Control": "private, max-age=600", "Vary": "Cookie", "Set-Cookie": "seen=1"}
    url = origin.serve("/inbox", lambda asked: (200, headers, asked.headers["Cookie"].encode() + text))
    assert cost(csi, url, b"id=a; _ga=1" + text, headers={"Cookie": "id=a; _ga=1"}) > 30_000
    assert cost(other, url, b"id=b" + text, headers={"Cookie": "id=b"}) > 30_000
    csi.cut()
    reply = csi.navigate(url, {"Cookie": "id=a; _ga=2"})
    assert reply.body.startswith(b"id=a") and "Set-Cookie" not in reply.headers


def test_secrets_stay_off_both_disks(csi, ssi, origin):
    secret = {
        name: random.Random(name).randbytes(100).hex() for name in ("page", "upload", "reply", "auth", "kept")
    }
    csi.fetch(origin.serve("/page", secret["page"] * 5000, NO_STORE))
    csi.fetch(origin.serve("/post", secret["reply"]), "POST", body=secret["upload"].encode() * 5000)
    credentials = {"Authorization": secret["auth"], "Cookie": f"id={secret['auth']}"}
    csi.fetch(
        origin.serve("/kept", secret["kept"], {"Vary": "Cookie", "Set-Cookie": secret["auth"]}),
        "GET",
        credentials,
    )
    for end in csi, ssi:
        wait_until(lambda end=end: secret["kept"].encode() in end.stored_bytes())
        stored = end.stored_bytes() + end.log.encode()
        assert [name for name, text in secret.items() if text.encode() in stored] == ["kept"]


def test_bases_survive_a_restart_of_either_end_and_a_damaged_one_gives_no_wrong_page(world, origin):
    (csi, ssi), text = world.pair(), prose(8)
    csi.fetch(origin.serve("/", text))
    for end in ssi, csi:
        end.stop()
        end.start()
        csi.wait_for_link("up")
        text = text[50:] + b"more"
        assert cost(csi, origin.serve("/", text), text) < 1000
    with closing(sqlite3.connect(csi.data / "csi" / "csi.db")) as db, db:
        db.execute("UPDATE contents SET data = zeroblob(length(data))")
    assert cost(csi, origin.serve("/", edited(text)), edited(text)) > 30_000


def test_the_coherency_interval_spares_the_link_until_a_reload(world, origin):
    csi, url = world.csi(coherency_s=600), origin.serve("/", b"old", {"Cache-Control": "no-cache"})
    csi.fetch(url)
    origin.serve("/", b"new")
    assert csi.fetch(url).body == b"old"
    assert csi.fetch(url, headers={"Cache-Control": "max-age=0"}).body == b"new"


def test_the_cache_drops_what_was_used_least_recently(world, origin):
    csi = world.csi(cache_mb=1)
    origin.fallback = lambda asked: (
        200,
        {"Cache-Control": "max-age=600"},
        random.Random(asked.path).randbytes(99_000),
    )

    def is_saved(number):
        return csi.fetch(origin.url(f"/{number}"), headers={"Cache-Control": "only-if-cached"}).status == 200

    for number in range(20):
        csi.fetch(origin.url(f"/{number}"))
        csi.fetch(origin.url("/0"))
    assert len(origin.requests("/0")) == 1 and is_saved(19) and not is_saved(1)
    wait_until(lambda: sum(map(is_saved, range(20))) <= 10)
