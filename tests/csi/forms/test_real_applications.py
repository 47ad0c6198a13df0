"""Forms filled in offline in Chromium, and delivered late to Django's admin, MediaWiki and DokuWiki."""

from contextlib import ExitStack, suppress
from functools import cache
from itertools import cycle, product

import pytest

from tests.support.apps import APPS
from tests.support.apps.app import Stored
from tests.support.apps.late_forms import CASES, ME, MINE, ORIGINAL, SAVED, THEIRS
from tests.support.forms import open_editor, open_entry, save
from tests.support.processes import wait_until
from tests.support.programs import ALL_APPLICATIONS

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def start(tmp_path_factory):
    with ExitStack() as apps:
        yield cache(lambda name: apps.enter_context(APPS[name](tmp_path_factory.mktemp(name))))


class User:
    signed_in = None
    """The site and the name of the browser's last sign-in, which the next test may reuse."""

    def __init__(self, csi, page, app):
        self.csi, self.page, self.app = csi, page, app
        self.site = f"http://{app.name}.test:{app.port}"
        if User.signed_in != (self.site, ME):
            run(self.sign_in(ME))

    async def sign_in(self, name):
        self.page.context.clear_cookies()
        self.page.goto(self.site + self.app.sign_in_path)
        self.control(self.app.user_field).fill(name)
        self.control(self.app.password_field).fill(self.app.password)
        with self.page.expect_navigation():
            self.control(self.app.password_field).press("Enter")
        User.signed_in = self.site, name

    def control(self, name):
        return self.page.locator(f"[name='{name}']").last

    def enter(self, values):
        for name, value in values.items():
            self.page.locator(f"form:has([name='{self.app.text_field}']) [name='{name}']").evaluate(
                "(control, value) => { control.value = value }", value
            )

    def submit_offline(self):
        """With a double click. The entry is then held, so that things can happen before it goes."""
        # A toolbar's images move the button from under the mouse as they arrive.
        self.page.wait_for_function("[...document.images].every((image) => image.complete)")
        self.csi.cut()
        with self.page.expect_navigation():
            self.control(self.app.save_button).dblclick()
        [entry] = self.csi.wait_for_states("queued")
        # The receipt would turn into the reply by itself, in the midst of whatever the test does next.
        self.page.wait_for_url("**/.artour.web.express/**")
        self.page.goto("about:blank")
        self.csi.call("queue.hold", ids=[entry["id"]])
        self.csi.reconnect()
        return entry

    def deliver(self, state):
        self.csi.call("queue.release", ids=None)
        return self.csi.wait_for_states(state)[0]


def run(steps):
    """The cases are coroutines for another client's sake. With a browser they never wait."""
    with suppress(StopIteration):
        steps.send(None)


def mend(case, user, entry):
    """Does what the entry's page offers, and returns what the application must then hold."""
    page, app = user.page, user.app
    if case.name == "expired":
        run(user.sign_in(ME))
    if case.name in ("expired", "signedinagain"):
        open_entry(page, entry)
        page.click("text=I have signed in, send")
        return SAVED
    if case.name == "anotheruser":
        open_entry(page, entry)
        page.click("text=I have signed in, send")
        wait_until(lambda: user.csi.call("forms.show", id=entry["id"])["confirm"] == "other_sign_in")
        assert app.stored(case.name) == case.stored
        run(user.sign_in(ME))
        open_entry(page, entry)
        page.click("text=I am back in my own account")
        return SAVED
    if case.name == "invalid":
        open_editor(page, entry)
        user.enter({app.invalid_input[0]: "2026-03-03"} | {app.text_field: MINE})
        save(page)
        return SAVED
    if case.name == "edited":
        open_editor(page, entry)
        assert THEIRS in page.inner_text("#artour-editor")
        assert (
            user.control(app.text_field).input_value().startswith(f"<<<<<<< yours\n{MINE}\n=======\n{THEIRS}")
        )
        user.enter({app.text_field: f"{THEIRS}\n\n{MINE}"})
        save(page, f"[name='{app.save_button}']")
        return Stored(f"{THEIRS}\n\n{MINE}", ME)
    return None


# In the usual run the applications take turns with the cases.
PAIRS = product(APPS, CASES) if ALL_APPLICATIONS else zip(cycle(APPS), CASES)


@pytest.mark.parametrize(("name", "case"), list(PAIRS), ids=lambda each: getattr(each, "name", each))
def test_a_late_form_ends_with_the_right_state_and_the_right_data(csi, page, start, name, case):
    app = start(name)
    app.write(case.name, ORIGINAL)
    user = User(csi, page, app)
    page.goto(user.site + app.edit_path(case.name))
    user.enter(case.values(app, case.name))
    entry = user.submit_offline()
    run(case.meanwhile(app, case.name, user))
    user.deliver(case.state)
    shown = csi.call("forms.show", id=entry["id"])
    assert (shown["confirm"], shown["was_sent"]) == (None, case.state in ("done", "refused"))
    assert app.stored(case.name) == case.stored
    if mended := mend(case, user, entry):
        csi.wait_for_states("done")
        assert app.stored(case.name) == mended


def test_djangos_added_rows_and_file_outlive_an_edit_and_a_breaking_link_makes_one_record(csi, page, start):
    app = start("django")
    user, photo = User(csi, page, app), bytes(range(256)) * 40
    page.goto(user.site + app.add_path)
    page.click("text=Add another Finding")
    user.enter(
        {"site": "depot", "notes": "Draft", "finding_set-0-text": "loose tile", "finding_set-1-text": "damp"}
    )
    user.control("photo").set_input_files({"name": "roof.jpg", "mimeType": "image/jpeg", "buffer": photo})
    open_editor(page, user.submit_offline())
    page.click("text=Add another Finding")
    user.enter({"notes": MINE, "finding_set-2-text": "no ladder"})
    save(page)
    csi.link.cut_every_bytes = 6000
    user.deliver("done")
    assert (len(app.ids("depot")), app.stored("depot"), app.photo("depot")) == (1, SAVED, photo)
    assert app.sql("SELECT text FROM survey_finding ORDER BY id") == [
        ("loose tile",),
        ("damp",),
        ("no ladder",),
    ]


def test_a_round_of_reports_from_one_blank_form_makes_one_record_each(csi, page, start):
    app = start("django")
    user, photo = User(csi, page, app), bytes(range(256))
    page.goto(user.site + app.add_path)
    csi.cut()
    user.enter({"site": "north"})
    user.control(app.save_button).click()
    page.wait_for_url("**/.artour.web.express/**")
    page.reload()
    open_entry(page, csi.wait_for_states("queued")[0])
    page.click("text=Fill in another")
    page.fill("[name=site]", "south"), page.fill("[name=visited]", "last Tuesday")
    page.select_option("[name=hazards]", label="damp")
    user.control("photo").set_input_files({"name": "wall.jpg", "mimeType": "image/jpeg", "buffer": photo})
    user.control(app.save_button).click()
    _, entry = csi.wait_for_states("queued", "queued")
    csi.reconnect()
    csi.wait_for_states("done", "refused")
    open_entry(page, entry)
    assert page.inner_text(".values tr:has-text('Hazards') td") == "damp"
    open_editor(page, entry)
    page.fill("[name=visited]", "2026-03-03")
    save(page)
    csi.wait_for_states("done", "done")
    assert (len(app.ids("north")), len(app.ids("south")), app.photo("south")) == (1, 1, photo)


def test_edit_and_send_after_a_colleague_changed_another_section_keeps_both_changes(csi, page, start):
    app, text = start("mediawiki"), "== Deck ==\n{}\n\n== Hold ==\n{}"
    app.write("sections", text.format("Dry.", "Empty."))
    user = User(csi, page, app)
    page.goto(user.site + app.edit_path("sections"))
    user.enter({app.text_field: text.format("Awash.", "Empty.")})
    entry = user.submit_offline()
    app.write("sections", text.format("Dry.", "Full of cod."))
    user.deliver("conflict")
    open_editor(page, entry)
    assert "both their changes and yours" in page.inner_text("#artour-editor")
    save(page)
    csi.wait_for_states("done")
    assert app.stored("sections") == Stored(text.format("Awash.", "Full of cod."), ME)
