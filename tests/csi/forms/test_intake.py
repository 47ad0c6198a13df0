"""What is queued, what is never stored, and which cookies go with it."""

import base64
import json

from tests.support.forms import Desk, exported
from tests.support.origin import HTML
from tests.support.processes import NAVIGATION, wait_until
from wire_protocol.messages import MAX_UPLOAD_BYTES


def test_a_double_click_makes_one_entry_and_filling_it_in_again_makes_another(csi, desk):
    csi.cut()
    desk.submit(csi, "same"), desk.submit(csi, "same")
    assert len(csi.entries()) == 1
    wait_until(lambda: desk.submit(csi, "same") and len(csi.entries()) == 2)


def test_a_password_is_never_stored_and_goes_ahead_of_waiting_forms(csi, ssi, origin):
    url, body = origin.serve("/login", "<title>Welcome</title>"), b"user=kim&password=correct-horse"
    csi.cut()
    assert "never stored" in csi.submit(url, body).text
    csi.submit(origin.serve("/broken", status=500), b"note=stuck")
    csi.reconnect()
    csi.wait_for_states("unknown")
    assert csi.submit(url, body).status == 200
    assert b"correct-horse" not in csi.stored_bytes() + ssi.stored_bytes()


def test_a_card_is_never_stored_and_the_rest_of_the_form_is_shown_again(csi, ssi, origin):
    url = origin.serve("/pay", "<title>Paid</title>", {"Cache-Control": "max-age=600"})
    body = b"n=4111111111111111&cvc=737&note=Leave+it+at+<berth>+9"
    csi.cut()
    refusal = csi.submit(url, body).text
    assert (
        "card number or security code needs the link" in refusal and "Leave it at &lt;berth&gt; 9" in refusal
    )
    assert "4111111111111111" not in refusal and ">737<" not in refusal
    assert csi.navigate(f"{url}?n=4111111111111111").status == 503 and csi.entries() == []
    csi.reconnect()
    assert csi.submit(url, body).status == csi.navigate(f"{url}?n=4111111111111111").status == 200
    assert b"4111111111111111" not in csi.stored_bytes() + ssi.stored_bytes()


def test_a_body_over_the_limit_is_refused_before_it_is_read(csi, desk):
    reply = csi.fetch(desk.save_url, "POST", {**NAVIGATION, "Content-Length": MAX_UPLOAD_BYTES + 1})
    assert (reply.status, csi.entries()) == (400, []) and "limit of 2 GiB" in reply.text


def test_drafts_wait_for_approval_with_the_link_up(csi, desk):
    csi.call("queue.configure", holds_forms=True)
    desk.submit(csi, "draft")
    csi.call("queue.configure", holds_forms=False)
    csi.wait_for_states("held")
    assert desk.notes == []
    csi.call("queue.release", ids=None)
    [entry] = csi.wait_for_states("done")
    assert desk.notes == ["draft"] and "not checked" in entry["note"]


def test_scripts_writes_fail_plainly_unless_the_site_has_them_queued(csi, origin):
    url = origin.serve("/api", "{}", {"Content-Type": "application/json"})
    write = url, "POST", {"Content-Type": "application/json", "Sec-Fetch-Site": "same-origin"}, b'{"add": 1}'
    csi.cut()
    assert (csi.fetch(*write).status, csi.entries()) == (504, [])
    assert json.loads(csi.run("form", "scripts", "https://www.Site.test/x", "--json").stdout) == ["site.test"]
    assert [csi.fetch(*write).status for _ in range(2)] == [202, 202]
    csi.call("forms.queue_scripts", site="site.test", on=False)
    assert csi.fetch(*write).status == 504
    csi.reconnect()
    entry, repeat = csi.wait_for_states("done", "held")
    csi.call("queue.release", ids=[repeat["id"]])
    csi.wait_for_states("done", "done")
    assert [each.body for each in origin.requests("/api")] == [write[3]] * 2
    assert base64.b64decode(exported(csi, entry)["body_base64"]) == write[3]


def test_a_form_in_a_frame_is_queued(csi, desk):
    csi.cut()
    desk.submit(csi, "framed", {"Sec-Fetch-Dest": "iframe"})
    csi.reconnect()
    csi.wait_for_states("done")
    assert desk.notes == ["framed"]


def test_another_sites_form_gets_no_cookie_that_the_browser_held_back(csi, origin):
    desk = Desk(origin, "strict.test")
    csi.navigate(desk.page_url, {"Cookie": "strict=secret-value; open=1"})
    csi.cut()
    foreign = {
        "Sec-Fetch-Site": "cross-site",
        "Origin": "https://other.test",
        "Referer": "https://other.test/",
    }
    desk.submit(csi, "one", {**foreign, "Cookie": "open=1"})
    csi.reconnect()
    csi.wait_for_states("done")
    assert [each.headers["Cookie"] for each in origin.asked[1:]] == ["open=1", "open=1"]


def test_a_page_on_a_sibling_host_is_checked_with_its_own_cookies(csi, origin):
    save_url = origin.url("/save", "api.twin.test")
    desk = Desk(origin, "www.twin.test", save_url)
    csi.navigate(desk.page_url, {"Cookie": "page=for-www-only"})
    csi.cut()
    desk.submit(csi, "one", {"Cookie": "api=for-api-only", "Sec-Fetch-Site": "same-site"}, save_url)
    desk.token = "second"
    csi.reconnect()
    csi.wait_for_states("done")
    sent = [origin.requests(path)[-1].headers["Cookie"] for path in ("/form", "/save")]
    assert sent == ["page=for-www-only", "api=for-api-only"]


def test_forms_with_no_page_ask_before_going_under_another_sign_in_and_one_click_sends_all(csi, origin):
    desk = Desk(origin, "shared.test")
    origin.serve("/login", "Welcome", {"Set-Cookie": "session=the-next-user; Path=/"})
    csi.cut()
    for note in ("one", "two"):
        desk.submit(csi, note, {"Cookie": "session=the-first-user"})
    csi.call("queue.hold", ids=None)
    csi.reconnect()
    csi.fetch(origin.url("/login", desk.host), headers={"Cookie": "session=the-first-user"})
    csi.call("queue.release", ids=None)
    first, _ = csi.wait_for_states("needs-sign-in", "queued")
    assert desk.notes == []
    csi.run("form", "signed-in", first["id"], "--whole-site")
    csi.wait_for_states("done", "done")
    assert desk.notes == ["one", "two"]
    assert {each.headers["Cookie"] for each in origin.requests("/save")} == {"session=the-next-user"}


def test_a_redirect_to_a_sign_in_page_is_no_success_and_the_values_can_be_exported(csi, desk, origin):
    origin.serve(
        "/login", "<title>Sign in</title><form method=post><input type=password name=p></form>", HTML
    )
    desk.reply = lambda asked: (302, {"Location": "/login"}, b"")
    csi.cut()
    desk.submit(csi, "caf%C3%A9")
    csi.reconnect()
    [entry] = csi.wait_for_states("needs-sign-in")
    assert {"name": "note", "value": "café"} in exported(csi, entry)["fields"]
    assert "café" in csi.run("form", "show", entry["id"]).stdout


def test_a_password_under_any_name_is_known_after_its_page_is_gone(csi, origin):
    page = "<form method=post action=/in><input name=who><input type=password name=sesam></form>"
    url = origin.serve("/door", page, {**HTML, "Cache-Control": "no-store"})
    csi.navigate(url)
    csi.call("queue.configure", holds_forms=False)
    csi.kill()
    csi.start()
    csi.cut()
    assert "never stored" in csi.submit(origin.url("/in"), b"who=kim&sesam=open-up", {"Referer": url}).text
    assert b"open-up" not in csi.stored_bytes()


def test_a_form_is_checked_against_its_own_copy_though_another_tab_has_a_newer_one(csi, origin):
    desk = Desk(origin, "tabs.test")
    csi.navigate(desk.page_url)
    desk.token, desk.note = "second", "a colleague's"
    csi.navigate(desk.page_url)
    csi.cut()
    desk.submit(csi, "new-tab", token="second")
    desk.submit(csi, "old-tab")
    csi.reconnect()
    csi.wait_for_states("done", "conflict")
    assert desk.notes == ["new-tab"]


def test_a_form_that_hides_its_page_is_not_taken_for_another_records(csi, origin):
    page = "<form method=post><input name=a><input name=b></form>"
    urls = [origin.serve(f"/record/{number}", page).replace("site.", "shy.") for number in range(3)]
    for url in urls[:2]:
        csi.navigate(url)
    csi.cut()
    for url in (urls[0], urls[2]):
        csi.submit(url, b"a=1&b=2", {"Referer": origin.url("/", "shy.test")})
    assert [csi.call("forms.show", id=each["id"])["form_url"] for each in csi.entries()] == [urls[0], ""]


def test_downloads_do_not_push_a_forms_page_out_of_memory(csi, origin):
    desk = Desk(origin, "busy.test")
    csi.navigate(desk.page_url)
    for number in range(32):
        csi.fetch(origin.serve(f"/{number}", bytes([number]) * 1_000_000, {"Cache-Control": "no-store"}))
    csi.cut()
    desk.submit(csi, "late")
    assert csi.call("forms.show", id=csi.entries()[0]["id"])["can_be_checked"]


def test_signing_out_and_each_step_of_signing_in_pass_a_form_that_waits_for_them(csi, origin):
    desk = Desk(origin, "steps.test")
    inside = origin.routes["/form"]
    origin.serve("/form", lambda asked: (200, HTML, inside(asked)[2] + "<a href=/logout>Log out</a>"))
    csi.navigate(desk.page_url)
    csi.cut()
    desk.submit(csi, "waiting")
    origin.serve("/form", status=401)
    csi.reconnect()
    csi.wait_for_states("needs-sign-in")
    steps = {
        "/logout": b"go=1",
        "/login": b"user=kim",
        "/second-factor": b"digits=1",
        "/acs": b"SAMLResponse=x",
    }
    for path, body in steps.items():
        origin.serve(path, f"<form method=post><input name={body.decode().partition('=')[0]}></form>")
        url = origin.url(path, desk.host)
        if path in ("/login", "/second-factor"):
            csi.navigate(url)
        assert csi.submit(url, body, {"Referer": url}).status == 200, path
    assert "which needs you" in desk.submit(csi, "later").text
    csi.wait_for_states("needs-sign-in", "queued")


def test_a_token_that_the_user_has_listed_is_refreshed(world, origin):
    csi, desk = world.csi(token_names=["house_guard"]), Desk(origin, token_name="house_guard")
    csi.navigate(desk.page_url)
    csi.call("link.set_mode", mode="offline")
    desk.submit(csi, "late")
    desk.token = "second"
    csi.call("link.set_mode", mode="sync")
    csi.wait_for_states("done")
    assert origin.requests("/save")[0].body == b"house_guard=second&note=late&save=1"


def test_a_link_to_a_search_forms_action_is_no_form(csi, origin):
    page = "<form action=/index><input type=hidden name=title value=Search><input name=words></form>"
    csi.navigate(url := origin.serve("/start", page))
    csi.cut()
    for query in ("title=Tides", "title=Search&words=tides"):
        csi.navigate(origin.url(f"/index?{query}"), {"Referer": url})
    assert [entry["is_form"] for entry in csi.entries()] == [False, True]
