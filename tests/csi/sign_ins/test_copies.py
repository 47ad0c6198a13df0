"""Personal copies and delayed requests stay with their sign-in."""

import html
import re

import pytest

from tests.support.crew import OWN, Window
from tests.support.origin import HTML
from tests.support.processes import wait_until

ALICE, BOB = {"Cookie": "sid=alice-0123456789"}, {"Cookie": "sid=bob-0123456789"}


def whose(asked):
    return asked.headers["Cookie"] or asked.headers["Authorization"] or "nobody"


def personal(origin, path, **headers):
    return origin.serve(
        path, lambda asked: (200, {**HTML, **headers}, f"<title>Pay</title>For {whose(asked)}")
    )


@pytest.mark.parametrize("mode", ["sync", "async", "offline"])
@pytest.mark.parametrize(
    "headers",
    [
        {"Cache-Control": "private, max-age=600"},
        {"Cache-Control": "max-age=600"},
        {"Cache-Control": "public, max-age=600", "Vary": "Cookie, Authorization"},
        {"Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"},
    ],
)
def test_a_signed_in_copy_answers_its_own_sign_in_alone(csi, origin, headers, mode):
    url, program = personal(origin, "/pay", **headers), {"Authorization": "Bearer alice"}
    csi.navigate(url, ALICE)
    csi.fetch(url, headers=program)
    csi.call("link.set_mode", mode=mode)
    others = [ask(url, headers=each) for ask in (csi.navigate, csi.fetch) for each in ({}, BOB)]
    others.append(csi.fetch(url, headers={"Authorization": "Bearer bob"}))
    assert not [reply for reply in others if "alice" in reply.text]
    assert mode != "offline" or [reply.status for reply in others] == [503, 503, 504, 504, 504]
    csi.call("link.set_mode", mode="offline")
    assert (
        "sid=alice" in csi.navigate(url, ALICE).text
        and "Bearer alice" in csi.fetch(url, headers=program).text
    )


def test_another_sites_page_is_not_given_a_sites_own_copy_of_its_script(csi, origin):
    url = personal(origin, "/me.js", **{"Cache-Control": "private, max-age=600"})
    script = {"Sec-Fetch-Mode": "no-cors", "Sec-Fetch-Dest": "script", **ALICE}
    own = {**script, "Sec-Fetch-Site": "same-origin", "Referer": origin.url("/")}
    foreign = {**script, "Sec-Fetch-Site": "cross-site", "Referer": "https://other.test/"}
    assert [csi.fetch(url, headers=each).is_hit for each in (own, own, foreign, foreign)] == [
        False,
        True,
        False,
        True,
    ]


def test_a_browser_that_has_lost_its_cookies_is_offered_its_copies_until_it_signs_in(world, origin):
    csi, _ = world.pair()
    csi.call("cache.keep", site="site.test")
    inbox, mail = (personal(origin, path, **{"Cache-Control": "no-store"}) for path in ("/inbox", "/mail"))
    origin.serve(
        "/login",
        lambda asked: (303, {"Set-Cookie": f"sid={asked.body.decode()[5:8]}-0123456789; Path=/"}, ""),
    )
    origin.serve("/send", "Sent")
    window = Window(csi)
    window.submit(origin.url("/login"), b"user=ann&password=x")
    for url in inbox, mail:
        window.navigate(url)
    window.restart()
    csi.call("link.set_mode", mode="offline")

    stand_in = window.navigate(inbox)
    assert stand_in.status == 503 and "ann-" not in stand_in.text
    offer = html.unescape(re.search(r'href="([^"]+)">Open my saved copy', stand_in.text)[1])
    assert window.navigate(offer, {"User-Agent": "Mozilla/5.0"}).status == 403, "a script went there"
    assert window.navigate(offer, {"User-Agent": "Mozilla/5.0", "Sec-Fetch-User": "?1"}).status == 303
    csi.stop()
    csi.start()
    assert all("ann-" in window.navigate(url).text for url in (inbox, mail))
    window.submit(origin.url("/send"), b"text=hello")
    csi.call("link.set_mode", mode="sync")
    csi.wait_for_states("done")
    assert whose(origin.requests("/send")[0]) == "sid=ann-0123456789"

    assert "nobody" in window.navigate(origin.serve("/who", lambda asked: (200, HTML, whose(asked)))).text
    window.submit(origin.url("/login"), b"user=bob&password=x")
    csi.call("link.set_mode", mode="offline")
    assert [each.navigate(mail).status for each in (window, Window(csi))] == [503, 503]


def test_delayed_requests_go_as_their_authors_whoever_browses_last(csi, origin):
    url = personal(origin, "/inbox", **{"Cache-Control": "no-store"})
    origin.serve("/save", lambda asked: (200, {**HTML, "Set-Cookie": "auth_token=of-alice; Path=/"}, "Saved"))
    csi.call("link.set_mode", mode="offline")
    csi.submit(origin.url("/save"), b"note=1", ALICE)
    for who in BOB, {}:
        csi.navigate(url, who)
    csi.call("link.set_mode", mode="sync")
    csi.wait_for_states("done", "done", "done")
    assert whose(origin.requests("/save")[0]) == ALICE["Cookie"]
    assert sorted(map(whose, origin.requests("/inbox"))) == ["nobody", BOB["Cookie"]]
    handed = [csi.navigate(url, who).headers.get("Set-Cookie", "") for who in ({}, BOB, ALICE)]
    assert ["of-alice" in each for each in handed] == [False, False, True]


def test_a_form_waits_once_its_author_has_gone_and_its_page_names_both_accounts(csi, origin):
    def page(asked):
        form = "<form method=post action=/save><input name=note></form>"
        return 200, HTML, f"<p>Hello {whose(asked)[4:7]} <a href=/logout>Log out</a></p>{form}"

    origin.serve(
        "/login",
        lambda asked: (303, {"Set-Cookie": f"sid={asked.body.decode()[5:8]}-0123456789; Path=/"}, ""),
    )
    origin.serve("/save", "Saved")
    window, url = Window(csi), origin.serve("/form", page)
    window.submit(origin.url("/login"), b"user=ann&password=x")
    window.navigate(url)
    csi.call("link.set_mode", mode="offline")
    window.submit(origin.url("/save"), b"note=1", {"Referer": url})
    csi.call("queue.hold", ids=None)
    csi.call("link.set_mode", mode="sync")
    window.submit(origin.url("/login"), b"user=bob&password=x")
    window.navigate(url)
    csi.call("queue.release", ids=None)
    (entry,) = csi.wait_for_states("needs-sign-in")
    text = csi.navigate(f"{OWN}/HTEP/form/{entry['id']}").text
    assert re.search(r"Filled in as.*Hello ann.*Would go as.*Hello bob", text, re.S) and not origin.requests(
        "/save"
    )
    csi.call("forms.signed_in", id=entry["id"], as_anyone=True)
    wait_until(lambda: origin.requests("/save"))
    assert whose(origin.requests("/save")[0]) == "sid=bob-0123456789"


def test_a_cookie_that_the_site_renews_does_not_stop_a_waiting_form(csi, origin):
    def renewing(asked):
        fields = {**HTML, "Set-Cookie": f"session=renewed-{len(origin.asked):04}; Path=/; HttpOnly"}
        return 200, fields, "<form method=post action=/save><input name=note></form>"

    origin.serve("/save", lambda asked: (303, {"Location": "/thanks"}, ""))
    origin.serve("/thanks", "Thanks")
    window, url = Window(csi), origin.serve("/form", renewing)
    for _ in range(2):
        window.navigate(url)
    csi.call("link.set_mode", mode="offline")
    window.submit(origin.url("/save"), b"note=1", {"Referer": url})
    csi.call("queue.hold", ids=None)
    csi.call("link.set_mode", mode="sync")
    window.navigate(url)
    Window(csi).navigate(url)
    csi.call("queue.release", ids=None)
    csi.wait_for_states("done")
