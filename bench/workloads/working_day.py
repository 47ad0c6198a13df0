"""A working day in real MediaWiki and Django admin: read, search, edit and return.

The worker has signed in to each and seen its front page before the count starts. Everything else is new
to the laptop. A colleague changes a record during the day, and each save is checked in the application's
own database. Static files come from nginx and are fresh for a day.
"""

import random
from pathlib import Path
from typing import Any

import django  # type: ignore[import-untyped]

from bench import origins, wiki
from bench.browser import Browser
from bench.machine import Failed
from bench.rig import Rig
from bench.workload import Figure, Workload
from tests.support.apps import django_admin, mediawiki

WIKI, ADMIN = "wiki.test", "admin.test"
ADMIN_STATIC = {"/static/": Path(django.__file__).parent / "contrib/admin/static"}
REPORTS = 60
# MediaWiki keeps its scripts in the browser's storage, but only once a page has been open for two seconds.
WIKI_PAUSE_S = 2.2
TYPED = "Checked again today, and the east gate still sticks."
COLLEAGUES_NOTE = "A colleague was here at noon."


def run(rig: Rig) -> None:
    wiki_folder, admin_folder = rig.folder("wiki"), rig.folder("admin")
    with rig.wired.namespace.entered():
        wiki_app = rig.keep(mediawiki(wiki_folder))
        admin_app = rig.keep(django_admin(admin_folder))
        _fill(wiki_app, admin_app)
    browser = rig.browse(
        origins.application(WIKI, wiki_app.port, wiki.STATIC),
        origins.application(ADMIN, admin_app.port, ADMIN_STATIC),
    )
    sign_in(browser, ADMIN, admin_app)
    with rig.measuring("admin"):
        _work_in_the_admin(browser, admin_app)
    browser.pause_s = WIKI_PAUSE_S
    sign_in(browser, WIKI, wiki_app)
    with rig.measuring("wiki"):
        _work_in_the_wiki(browser, wiki_app)
    for unit in "bytes", "s":
        rig.measures[f"day_{unit}"] = rig.measures[f"wiki_{unit}"] + rig.measures[f"admin_{unit}"]
    rig.count_pushes()


def _fill(wiki_app: Any, admin_app: Any) -> None:
    wiki_app.write_all({title: wiki.wikitext(article) for title, article in wiki.articles().items()})
    wiki_app.maintain("rebuildtextindex")
    notes = random.Random(0).sample(wiki.paragraphs("faq/programming"), REPORTS)
    for number, note in enumerate(notes):
        admin_app.write(f"station {number}", note)


def sign_in(browser: Browser, host: str, app: Any) -> None:
    browser.visit(host + app.sign_in_path)
    browser.page.fill(f"[name={app.user_field}]", app.users[0])
    browser.page.fill(f"[name={app.password_field}]", app.password)
    browser.submit(f"[name={app.password_field}]")


def _work_in_the_wiki(browser: Browser, app: Any) -> None:
    for title in "Design", "Unicode":
        browser.visit(WIKI + app.view_path(title))
    browser.page.fill("#searchInput", "blocking socket")
    browser.submit("#searchInput")
    browser.click(".mw-search-result-heading a")
    for _ in range(2):
        browser.click("#ca-edit a")
        _type_and_save(browser, app, "Sockets")
    browser.click("#ca-history a")
    app.write("Design", f"{app.stored('Design').text}\n\n{COLLEAGUES_NOTE}")
    browser.click("#n-recentchanges a")
    browser.visit(WIKI + app.view_path("Design"))
    browser.expect_text(COLLEAGUES_NOTE)
    browser.visit(WIKI + app.view_path("Unicode"))


def _work_in_the_admin(browser: Browser, app: Any) -> None:
    browser.visit(ADMIN + app.list_path)
    browser.page.fill("#searchbar", "station 4")
    browser.submit("#searchbar")
    for name in "station 41", "station 45":
        browser.click(f"#result_list a:text-is('{name}')")
        _type_and_save(browser, app, name)
    app.write("station 41", COLLEAGUES_NOTE)
    browser.click("#result_list a:text-is('station 41')")
    if browser.page.input_value(f"[name={app.text_field}]") != COLLEAGUES_NOTE:
        raise Failed("the colleague's change did not show")
    browser.click("#site-name a")


def _type_and_save(browser: Browser, app: Any, name: str) -> None:
    field = browser.page.locator(f"[name={app.text_field}]")
    text = f"{field.input_value().rstrip()}\n\n{TYPED}"
    field.fill(text)
    browser.click(f"[name={app.save_button}]")
    if app.stored(name) != (text, app.users[0]):
        raise Failed(f"the edit of {name} was not stored as it was typed")


WORKLOAD = Workload(
    "working-day",
    run,
    (
        Figure("day_bytes", "A working day, bytes", "bytes", bar=3, goal=5),
        Figure("day_s", "A working day, time", "s", bar=1.5, goal=2),
    ),
    timed=True,
    needs=wiki.NEEDS,
)
