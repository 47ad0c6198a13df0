"""Going Back to a half-filled form with no link keeps what was typed."""

from tests.support.firefox import firefox
from tests.support.origin import HTML

FORM = """<!doctype html><title>Report</title><form method=post><input name=note id=note></form>
<a id=help href=/help>Help</a>"""
NO_STORE = {**HTML, "Cache-Control": "no-store"}


def test_chromium_gets_a_no_store_form_back_with_its_values(csi, origin, page):
    page.goto(origin.serve("/report", lambda asked: (200, NO_STORE, FORM)))
    page.fill("#note", "The roof leaks.")
    csi.cut()
    page.click("#help")
    page.wait_for_url("**/help")
    page.go_back()
    assert page.title() == "Report"
    page.wait_for_function("document.querySelector('#note').value == 'The roof leaks.'")
    assert page.get_by_text("Saved copy").is_visible()


def test_firefox_gets_a_saved_form_back_with_its_values(csi, origin, tmp_path):
    csi.navigate(
        url := origin.serve("/saved", lambda asked: (200, {**HTML, "Cache-Control": "no-cache"}, FORM))
    )
    csi.cut()
    with firefox(csi, tmp_path) as tab:
        tab.goto(url)
        tab.fill("#note", "leak")
        tab.click("#help")
        tab.wait_for("location.pathname == '/help'")
        tab.evaluate("setTimeout(() => history.back())")
        tab.wait_for("document.querySelector('#note')?.value == 'leak'")


def test_memory_answers_only_for_a_form_and_under_the_same_sign_in(csi, origin):
    form = origin.serve("/private", lambda asked: (200, NO_STORE, FORM))
    search = origin.serve("/inbox", lambda asked: (200, NO_STORE, "<form><input name=q></form>"))
    signed_in = {"Cookie": "session=a-long-secret"}
    csi.navigate(form, signed_in), csi.navigate(search, signed_in)
    csi.cut()
    again = csi.navigate(form, {"Cookie": "session=a-long-secret; _ga=something-new"})
    assert (again.status, again.headers["Cache-Control"]) == (200, "no-store")
    assert not csi.entries()
    assert csi.navigate(search, signed_in).status == 503
    assert csi.navigate(form, {**signed_in, "Cache-Control": "max-age=0"}).status == 503
    assert csi.navigate(form).status == 503
    assert csi.navigate(form, {"Cookie": "session=another-users"}).status == 503


def test_memory_does_not_bring_back_a_form_that_the_site_has_since_taken_away(csi, origin):
    csi.navigate(url := origin.serve("/account", lambda asked: (200, NO_STORE, FORM)))
    origin.serve("/account", lambda asked: (302, {**NO_STORE, "Location": "/sign-in"}, ""))
    assert csi.navigate(url).status == 302
    csi.cut()
    assert csi.navigate(url).status == 503
    csi.call("queue.delete", ids=None)
    csi.reconnect()
    csi.navigate(origin.serve("/account", lambda asked: (200, NO_STORE, FORM)))
    csi.cut()
    assert csi.navigate(url).status == 200
