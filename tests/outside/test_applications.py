"""A day without a link in real applications: in Chromium, over https, and checked in their own data.

They take minutes, so they run only with ARTOUR_APPLICATIONS set. As root on Debian 12, beside the packages in .ci/run:

    apt-get install --no-install-recommends roundcube-core roundcube-sqlite3 wordpress
    apt-get install --no-install-recommends wordpress-theme-twentytwentythree php-mysql mariadb-server-core
    apt-get install --no-install-recommends redmine redmine-sqlite
    uv tool install --python 3.11 --with 'setuptools<80' --with passlib trac
    for program in pymap mlflow label-studio; do uv tool install --python 3.12 $program; done
    ARTOUR_APPLICATIONS=1 ./run test tests/outside/test_applications.py

Each runs across a restart of the browser, and its writes go after a lapsed sign-in, where it has one.
"""

from contextlib import contextmanager, suppress

import pytest
from playwright.sync_api import expect

from tests.support.apps import PASSWORD
from tests.support.apps.front import put_in_front
from tests.support.apps.label_studio import REPORTS, label_studio
from tests.support.apps.mlflow import RUNS, mlflow
from tests.support.apps.redmine import redmine
from tests.support.apps.roundcube import SUBJECTS, roundcube
from tests.support.apps.trac import trac
from tests.support.apps.wordpress import wordpress
from tests.support.browser import chromium
from tests.support.forms import open_entry
from tests.support.processes import wait_until
from tests.support.programs import with_all_applications

pytestmark = [
    with_all_applications,
    pytest.mark.timeout(900),
]
PHOTO = bytes(range(256)) * 300


@pytest.fixture
def csi(world):
    return world.pair()[0]


@pytest.fixture
def browser(csi, tmp_path):
    """Each use of it is a new start of one browser."""

    @contextmanager
    def started():
        with chromium(csi, tmp_path / "browser") as context:
            context.set_default_timeout(50_000)
            expect.set_options(timeout=50_000)
            page = context.pages[0]
            page.on("dialog", lambda dialog: dialog.accept())
            try:
                yield page
            finally:
                page.screenshot(path=tmp_path / "last.png")

    return started


def sign_in(page, site, app):
    page.goto(site + app.sign_in_path)
    page.fill(f"[name={app.user_field}]", app.users[0])
    page.wait_for_timeout(400)
    page.fill(f"[name={app.password_field}]", PASSWORD)
    with page.expect_navigation():
        page.press(f"[name={app.password_field}]", "Enter")


def open_own_copy(page, url):
    """The browser has lost its session cookies, so the first saved page is offered."""
    page.goto(url)
    page.click("text=Open my saved copy")


def writes(csi):
    return [entry for entry in csi.entries() if entry["method"] != "GET"]


def wait_for_writes(csi, *states):
    with suppress(AssertionError):
        wait_until(lambda: [each["state"] for each in writes(csi)] == list(states))
    assert [each["state"] for each in writes(csi)] == list(states), [
        (e["url"], e["note"]) for e in writes(csi)
    ]
    return writes(csi)


def send_after_signing_in(csi, page, site, app):
    """The site's sign-in has lapsed while the link was down."""
    page.goto("about:blank")
    app.expire_sign_ins()
    csi.reconnect()
    first, *later = wait_for_writes(csi, "needs-sign-in", *["queued"] * (len(writes(csi)) - 1))
    sign_in(page, site, app)
    open_entry(page, first)
    page.get_by_role("button", name="I have signed in, send").last.click()
    return wait_for_writes(csi, *["done"] * (1 + len(later)))


def compose(page):
    page.wait_for_selector("#messagelist tr.message")
    page.click("#taskmenu a.compose")
    page.wait_for_selector("#compose_to input[type=text]")
    drop_restored_text(page)


def drop_restored_text(page):
    """Roundcube never heard that the last mail went, so it offers to restore it."""
    page.wait_for_load_state()
    page.wait_for_timeout(500)
    while page.locator(".ui-dialog button.delete").count():
        page.click(".ui-dialog button.delete")


def write_mail(csi, page, subject, text):
    count = len([each for each in writes(csi) if each["state"] == "queued"])
    page.wait_for_selector("#compose_to input[type=text]")
    drop_restored_text(page)
    if subject:
        page.locator("#compose_to input[type=text]").fill("bob@shore.test,")
        page.fill("[name=_subject]", subject)
    page.locator("[name=_message]").press_sequentially(text)
    page.click("button.send")
    expect(page.locator("artour-receipt")).to_be_visible()
    wait_for_writes(csi, *["queued"] * (count + 1))


def test_roundcube(csi, browser, origin, tmp_path):
    site = origin.url("", "mail.test")
    inbox = f"{site}/?_task=mail&_mbox=INBOX"

    def read_first_mail(page):
        page.click(f"#messagelist >> text={SUBJECTS[0]}")
        expect(page.frame_locator("#messagecontframe").locator("#messagebody")).to_contain_text(
            "Cast to 100 m."
        )

    with roundcube(tmp_path / "app") as app:
        put_in_front(origin, app.port)
        with browser() as page:
            sign_in(page, site, app)
            page.goto(inbox)
            with page.expect_navigation():
                page.get_by_role("link", name="Keep this site").click()
            page.get_by_role("button", name="Keep offline").first.click()
            page.goto(inbox)
            read_first_mail(page)
            page.click("#toolbar-menu a.reply")
            page.wait_for_selector("[name=_message]")
            page.goto(inbox)
            compose(page)
            page.wait_for_load_state("networkidle")
        csi.cut()
        with browser() as page:
            open_own_copy(page, inbox)
            expect(page.locator("#messagelist tr.message")).to_have_count(len(SUBJECTS))
            read_first_mail(page)
            page.click("#toolbar-menu a.reply")
            write_mail(csi, page, "", "Agreed.")
            for subject in ("With the photo", "Plain"):
                page.goto(inbox)
                compose(page)
                if "photo" in subject:
                    with page.expect_file_chooser() as chooser:
                        page.click("#compose-attachments button.attach")
                    chooser.value.set_files({"name": "net.bin", "mimeType": "image/x-net", "buffer": PHOTO})
                    wait_for_writes(csi, "queued", "held")
                write_mail(csi, page, subject, f"Text of {subject}.")
            page.screenshot(path=tmp_path / "queued.png")
            # The page says that the connection failed, so an anxious user presses Send again.
            page.click("button.send")
            page.wait_for_timeout(1000)
            entries = send_after_signing_in(csi, page, site, app)
            assert all("Message sent successfully" in each["note"] for each in entries)
        assert [mail["Subject"] for mail in app.sent] == [f"Re: {SUBJECTS[0]}", "With the photo", "Plain"]
        assert [[each.get_content() for each in mail.iter_attachments()] for mail in app.sent] == [
            [],
            [PHOTO],
            [],
        ]
        assert app.sent[0]["In-Reply-To"] == "<1@shore.test>" and "Agreed." in app.sent[0].get_content()


def test_roundcube_two_mails_from_one_page_under_a_sign_in_that_lasts(csi, browser, origin, tmp_path):
    site = origin.url("", "mail.test")
    with roundcube(tmp_path / "app") as app, browser() as page:
        put_in_front(origin, app.port)
        csi.call("cache.keep", site="mail.test")
        sign_in(page, site, app)
        compose(page)
        page.wait_for_load_state("networkidle")
        csi.cut()
        for subject in ("One", "Two", "Three"):
            write_mail(csi, page, subject, "Hello.")
            page.reload()
        page.goto("about:blank")
        csi.reconnect()
        wait_for_writes(csi, "done", "done", "done")
        assert [mail["Subject"] for mail in app.sent] == ["One", "Two", "Three"]


def write_post(page, title, text, button):
    editor = page.locator(".editor-post-title__input")
    editor.wait_for()
    if page.get_by_role("button", name="Close dialog").is_visible():
        page.get_by_role("button", name="Close dialog").click()
    editor.fill(title)
    editor.press("Enter")
    page.keyboard.type(text)
    with page.expect_response(lambda reply: reply.request.method == "POST" and "posts" in reply.url):
        page.get_by_role("button", name=button, exact=True).click()


def test_wordpress(csi, browser, origin, tmp_path):
    site = origin.url("", "blog.test")
    new, first, edit = (
        f"{site}/{path}" for path in ("wp-admin/post-new.php", "?p=1", "wp-admin/post.php?post=1&action=edit")
    )
    with wordpress(tmp_path / "app", site) as app:
        put_in_front(origin, app.port)
        csi.call("cache.keep", site="blog.test")
        csi.call("forms.queue_scripts", site="blog.test", on=True)
        with browser() as page:
            sign_in(page, site, app)
            page.goto(new)
            page.get_by_role("button", name="Close dialog").click()
            page.wait_for_timeout(3500)
            for url in (new, edit, first):
                page.goto(url, wait_until="networkidle")
        csi.cut()
        with browser() as page:
            open_own_copy(page, new)
            write_post(page, "Day one", "Fog.", "Save draft")
            expect(page.locator(".components-snackbar")).to_contain_text("Draft saved")
            page.goto(new)
            expect(page.locator("#spent")).to_contain_text("already written")
            page.screenshot(path=tmp_path / "spent.png")
            page.goto(edit)
            write_post(page, "Hello, sea", "Added at sea.", "Update")
            page.goto(first)
            page.fill("#comment", "Seen from the bridge.")
            page.click("#submit")
            wait_for_writes(csi, "queued", "queued", "queued")
            send_after_signing_in(csi, page, site, app)
        posts = app.posts()
        assert sorted(posts) == ["Day one", "Hello, sea"] and "Seen from the bridge." in app.comments()
        assert "Fog." in posts["Day one"] and "Added at sea." in posts["Hello, sea"]


def test_wordpress_add_new_twice_in_async_mode_with_default_settings(csi, browser, origin, tmp_path):
    site = origin.url("", "blog.test")
    with wordpress(tmp_path / "app", site) as app, browser() as page:
        put_in_front(origin, app.port)
        sign_in(page, site, app)
        csi.call("link.set_mode", mode="async")
        for title in ("One", "Two", "Three"):
            page.goto(f"{site}/wp-admin/post-new.php")
            write_post(page, title, f"Text of {title}.", "Save draft")
        assert sorted(app.posts()) == ["Hello world!", "One", "Three", "Two"]


def test_mlflow(csi, browser, origin, tmp_path):
    site = origin.url("", "runs.test")
    runs = f"{site}/#/experiments/1/runs"

    def open_run(page):
        page.goto(runs)
        for name in RUNS:
            expect(page.get_by_role("link", name=name)).to_be_visible()
        page.get_by_role("link", name="cast-2").click()
        expect(page.get_by_text("200", exact=True)).to_be_visible()

    with mlflow(tmp_path / "app", site) as app:
        put_in_front(origin, app.port)
        with browser() as page:
            open_run(page)
            assert [each["lacks_data"] for each in csi.call("cache.pages")] == [True]
            csi.call("cache.keep", site="runs.test")
            csi.call("forms.queue_scripts", site="runs.test", on=True)
            page.goto("about:blank")
            open_run(page)
            page.wait_for_timeout(3000)
            assert [each["lacks_data"] for each in csi.call("cache.pages")] == [False]
            wait_until(lambda: not csi.call("queue.find", queue="refresh", show="outstanding"), timeout_s=300)
        csi.cut()
        with browser() as page:
            open_run(page)
            page.get_by_role("button", name="Add description").or_(
                page.get_by_label("Edit description")
            ).first.click()
            page.locator("textarea").first.fill("Sensor drifted.")
            page.get_by_role("button", name="Save").click()
            page.wait_for_timeout(5000)
            assert [entry["url"].rpartition("/")[2] for entry in csi.entries()] == ["set-tag"]
        csi.reconnect()
        csi.wait_for_states("done")
        assert app.notes() == {"cast-2": "Sensor drifted."}


def test_label_studio(csi, browser, origin, tmp_path):
    site = origin.url("", "labels.test")

    def open_report(page, text):
        page.goto(f"{site}/projects/1/data")
        page.get_by_text(text).first.click()
        expect(page.get_by_text("Rough", exact=False).first).to_be_visible()

    with label_studio(tmp_path / "app", site) as app:
        put_in_front(origin, app.port)
        csi.call("cache.keep", site="labels.test")
        csi.call("forms.queue_scripts", site="labels.test", on=True)
        with browser() as page:
            sign_in(page, site, app)
            page.evaluate("navigator.serviceWorker.ready.then(() => null)")
            for text in REPORTS:
                open_report(page, text)
                page.wait_for_timeout(1500)
        csi.cut()
        with browser() as page:
            for text, choice in zip(REPORTS, ("Rough", "Calm"), strict=True):
                open_report(page, text)
                assert page.evaluate("navigator.serviceWorker.controller !== null")
                page.locator(f"input[name={choice}]").check()
                if choice == "Calm":
                    # Whoever is slower has the label saved as a draft first.
                    wait_until(lambda: any("/2/drafts" in each["url"] for each in writes(csi)))
                with page.expect_response(lambda reply: "/annotations" in reply.url):
                    page.get_by_role("button", name="submit").first.click()
                page.wait_for_timeout(2000)
            # The page has gone blank again, so its user labels the report anew.
            page.locator("input[name=Calm]").check()
            wait_until(lambda: len([each for each in writes(csi) if "/2/drafts" in each["url"]]) > 1)
            page.get_by_role("button", name="submit").first.click()
            wait_until(lambda: "/annotations" in writes(csi)[-1]["url"])
            repeat = [each for each in writes(csi) if each["hold_reason"] == "repeat"]
            csi.call("queue.delete", ids=[each["id"] for each in repeat])
            send_after_signing_in(csi, page, site, app)
        assert app.labels() == [[["Rough"]], [["Calm"]]]


def fill_in(page, url, button, **fields):
    """`fields` are by their ids. The form is queued."""
    page.goto(url)
    for name, text in fields.items():
        page.fill(f"#{name}", text)
    page.locator(button).first.click()
    page.wait_for_url("**/queued/**")


def test_redmine(csi, browser, origin, tmp_path):
    site = origin.url("", "issues.test")
    new, wiki = f"{site}/projects/ship/issues/new", f"{site}/projects/ship/wiki"
    with redmine(tmp_path / "app") as app:
        put_in_front(origin, app.port)
        csi.call("cache.keep", site="issues.test")
        with browser() as page:
            sign_in(page, site, app)
            page.goto(new), page.goto(wiki)
        csi.cut()
        with browser() as page:
            open_own_copy(page, new)
            for subject in ("Pump", "Winch"):
                fill_in(page, new, "[name=commit]", issue_subject=subject)
            fill_in(page, wiki, "[name=commit]", content_text="Fog.")
            send_after_signing_in(csi, page, site, app)
        assert app.rows("SELECT subject FROM issues WHERE id > 3") == [("Pump",), ("Winch",)]
        assert app.rows("SELECT text FROM wiki_contents") == [("Fog.",)]


def test_trac(csi, origin, tmp_path):
    site = origin.url("", "tickets.test")
    with (
        trac(tmp_path / "app") as app,
        chromium(
            csi, tmp_path / "browser", http_credentials={"username": app.users[0], "password": PASSWORD}
        ) as context,
    ):
        put_in_front(origin, app.port)
        csi.call("cache.keep", site="tickets.test")
        page = context.pages[0]
        page.goto(site + app.sign_in_path), page.goto(new := f"{site}/newticket")
        csi.cut()
        for summary in ("Pump", "Winch", ""):
            fill_in(page, new, "[name=submit]", **{"field-summary": summary})
        csi.reconnect()
        assert "must contain a summary" in wait_for_writes(csi, "done", "done", "refused")[2]["note"]
        assert app.rows("SELECT summary FROM ticket") == [("Pump",), ("Winch",)]
