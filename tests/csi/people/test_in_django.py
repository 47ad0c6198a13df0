"""Three browser profiles on one CSI work in Django's admin as three users."""

from contextlib import ExitStack

import pytest

from tests.support.apps.django_admin import django_admin
from tests.support.browser import chromium
from tests.support.processes import wait_until

pytestmark = pytest.mark.long

USERS = "ana", "ben", "cleo"
LOG = "SELECT object_repr, username FROM django_admin_log JOIN auth_user ON auth_user.id = user_id"


@pytest.fixture(scope="module")
def app(tmp_path_factory):
    with django_admin(tmp_path_factory.mktemp("django")) as started:
        columns = "password, is_superuser, first_name, last_name, email, is_staff, is_active, date_joined"
        for name in USERS:
            started.sql(
                f"INSERT INTO auth_user (username, {columns}) SELECT ?, {columns} FROM auth_user LIMIT 1",
                name,
            )
        yield started


@pytest.mark.parametrize("has_log_ins", [False, True], ids=["one person", "three people"])
def test_the_applications_log_names_the_right_author_each_time(world, app, tmp_path, has_log_ins):
    csi, _ = world.pair()
    site, expected = f"http://django.test:{app.port}", set()
    app.sql("DELETE FROM django_admin_log")

    def add_report(user, when):
        page = pages[user]
        page.goto(site + app.add_path)
        assert user in page.inner_text("#user-tools").lower()
        page.fill("[name=site]", name := f"{user} {when}")
        page.fill("[name=notes]", "All is well.")
        with page.expect_navigation():
            page.click("[name=_save]")
        page.goto("about:blank")
        expected.add((name, user))

    with ExitStack() as stack:
        pages = {}
        for user in USERS:
            log_in = csi.call("people.add", name=user) if has_log_ins else None
            page = pages[user] = stack.enter_context(chromium(csi, tmp_path / user, log_in)).pages[0]
            page.goto("http://artour.web.express/cache/")
            page.evaluate(
                """() => fetch("/do/cache.keep", {method: "POST", body: new URLSearchParams(
                    {site: "django.test", _token: document.querySelector("[name=_token]").value})})"""
            )
            page.goto(site + app.sign_in_path)
            page.fill("[name=username]", user)
            page.fill("[name=password]", app.password)
            with page.expect_navigation():
                page.press("[name=password]", "Enter")
            add_report(user, "in port")
        csi.cut()
        for user in reversed(USERS):
            add_report(user, "at sea")
        pages["ben"].context.clear_cookies()
        assert pages["ben"].goto(site + app.add_path).status == 503
        if has_log_ins:
            pages["ben"].get_by_role("link", name="Open my saved copy").click()
            pages["ben"].wait_for_selector("#user-tools")
            add_report("ben", "after a restart")
        csi.reconnect()
        wait_until(lambda: len(app.sql(LOG)) == len(expected), "the reports of the trip")
        add_report("cleo", "back in port")
    wait_until(lambda: len(app.sql(LOG)) == len(expected))
    assert set(app.sql(LOG)) == expected
