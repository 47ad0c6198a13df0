"""Every page, empty and full, passes npm's axe-core and fits a phone.

With ARTOUR_SCREENSHOTS set to a folder, each is also saved there at both widths, light and dark.
"""

import os
import re

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium
from tests.support.forms import Desk
from tests.support.inspections import Inspections, photograph
from tests.support.origin import HTML
from tests.support.packages import packaged
from tests.support.programs import npm_package
from tests.support.watches import Page, Watch

pytestmark = pytest.mark.long

VERSION = "4.10.3"
HOME = "http://artour.web.express"
DESKTOP, PHONE = {"width": 1100, "height": 800}, {"width": 360, "height": 740}
LISTS = ["/", "/HTEP/", "/cache/", "/packages/", "/search/", "/watches/", "/recipes/", "/queries/", "/meter/"]
OTHERS = ["/settings/", "/people/", "/set-up", "/HTEP/scripts", "/watches/new", "/packages/ship", "/nothing"]
FAULTS = """async ([part, options]) => (await axe.run(part, { resultTypes: ["violations"], ...options })).violations
    .filter((each) => ["serious", "critical"].includes(each.impact))
    .flatMap((each) => each.nodes.slice(0, 3).map((node) => `${each.id}: ${node.html.slice(0, 150)}`))"""
PROGRAMMERS_WORDS = re.compile(
    r"\b[a-z]+_(mb|s|kb)\b|[Ee]xpected `?(int|float|str)|artour (queue|settings|profile) "
)


class Examiner:
    def __init__(self, page, axe):
        self.page, self.faults, self._axe = page, [], axe

    def visit(self, when, *paths):
        for path in paths:
            assert self.page.goto(HOME + path).status == (404 if path == "/nothing" else 200), path
            self.examine(f"{when} {path}")

    def examine(self, name, part="html"):
        """`part` is what artour has put into a site's page."""
        page = self.page
        page.wait_for_load_state()
        self._photograph(name)
        page.evaluate(self._axe)
        # What is folded away is examined too.
        page.evaluate("document.querySelectorAll('details:not(.menu)').forEach((each) => each.open = true)")
        self._show(PHONE, "light")
        faults = page.evaluate(FAULTS, [part, {}])
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            faults.append("it is wider than a phone")
        self._show(DESKTOP, "dark")
        faults += page.evaluate(FAULTS, [part, {"runOnly": ["color-contrast", "link-in-text-block"]}])
        faults += [found[0] for found in PROGRAMMERS_WORDS.finditer(page.inner_text("body"))]
        self.faults += [f"{name}: {fault}" for fault in faults]

    def _show(self, size, scheme):
        self.page.set_viewport_size(size)
        self.page.emulate_media(color_scheme=scheme)

    def _photograph(self, name):
        if folder := os.environ.get("ARTOUR_SCREENSHOTS"):
            for size, scheme in [(size, scheme) for size in (PHONE, DESKTOP) for scheme in ("light", "dark")]:
                self._show(size, scheme)
                file = f"{'-'.join(re.findall(r'\w+', name))}.{size['width']}.{scheme}.png"
                self.page.screenshot(path=f"{folder}/{file}", full_page=True)


def run_errands(csi, origin):
    """Returns the paths of the pages that this makes."""
    text = "<title>Tides at Whitby</title><h1>Tides at Whitby</h1><p>High water is at {}. <a href=/gone>Charts</a>"
    tides = Page(origin, "/tides", text.format("14:10"))
    csi.navigate(tides.url)
    package = packaged(csi, "Harbours", tides.url, origin.url("/gone"))["id"]
    watch = Watch(csi, tides.url, every="1h")
    tides.body = text.format("15:02")
    watch.check(), watch.changed(1)
    recipe = csi.call("recipe.run", text=f'start = "{tides.url}"\nfields.name = "h1"')["id"]
    asked = f'SELECT {{"water"}} START {tides.url} WHERE DOC_OF(START) L*1 DOC_OF("water");'
    query = csi.call("query.run", text=asked)["id"]
    csi.call("recipe.wait", id=recipe), csi.call("query.wait", id=query)
    return [
        *(
            f"/packages/{package}",
            f"/packages/{package}/edit",
            f"/watches/{watch.id}",
            f"/watches/{watch.id}/edit",
        ),
        *(
            f"/recipes/{recipe}",
            f"/queries/{query}",
            "/cache/sites",
            "/cache/?site=site.test",
            "/search/?q=tides",
        ),
        f"/search/links?url={tides.url}",
    ]


def send_forms(csi, origin, examiner):
    """One comes to each outcome. Returns the paths of their pages."""
    page, reports, desk = examiner.page, Inspections(origin), Desk(origin, "other.test")
    csi.navigate(desk.page_url)
    page.goto(reports.url)
    csi.cut()
    for building in ("12 Quay Street", "The old mill", "Crash"):
        page.goto(reports.url)
        reports.fill_in(page, building, "The roof leaks over the north stair.", photograph())
    examiner.examine("receipt")
    desk.submit(csi, "The wall is cracked")
    desk.note = "The wall is sound"
    csi.reconnect()
    paths = [
        f"/HTEP/form/{each['id']}" for each in csi.wait_for_states("done", "refused", "unknown", "conflict")
    ]
    page.goto(HOME + paths[1])
    page.get_by_role("link", name="Edit", exact=True).click()
    page.wait_for_selector("#artour-editor")
    examiner.examine("editor", "#artour-editor")
    return paths


def try_a_recipe(origin, examiner):
    page = examiner.page
    page.set_viewport_size(PHONE)
    page.goto(f"{HOME}/recipes/")
    page.click("text=Write a recipe")
    page.fill("textarea[name=text]", f'start = "{origin.url("/tides")}"\nfields.name = "h1"')
    page.click("text=Try on saved pages")
    expect(page.locator("[data-result]")).to_be_focused(timeout=30_000)
    expect(page.locator("[data-result]")).to_be_in_viewport()
    examiner.examine("trial")


@pytest.mark.timeout(600)
def test_no_page_has_a_serious_fault(world, origin, tmp_path, cache):
    csi, _ = world.pair()
    axe = (npm_package(cache, "axe-core", VERSION) / "axe.min.js").read_text()
    with chromium(csi, tmp_path / "browser") as context:
        examiner = Examiner(page := context.pages[0], axe)
        examiner.visit("empty", *LISTS, *OTHERS, "/deleted/")
        page.click("#mode summary")
        examiner.examine("modes")
        paths = send_forms(csi, origin, examiner) + run_errands(csi, origin)
        try_a_recipe(origin, examiner)
        (hosts := tmp_path / "hosts.txt").write_text("other.test\n")
        csi.call("blocks.add", file=str(hosts))
        assert page.goto(origin.url("/", host="other.test")).status == 403
        examiner.examine("question")
        page.goto(
            origin.serve("/sign-in", "<form method=post><input name=a><input type=password name=b>", HTML)
        )
        csi.cut()
        page.fill("[name=b]", "a secret")
        with page.expect_navigation():
            page.evaluate("document.forms[0].submit()")
        examiner.examine("failure")
        page.goto(origin.url("/tides"))
        examiner.examine("status bar", "artour-bar")
        page.goto(origin.url("/tides/tomorrow"))
        examiner.examine("stand-in")
        page.goto(origin.url("/report"))
        Inspections(origin).fill_in(page, "7 Mill Lane", "Damp in the cellar.")
        waiting = csi.entries()[-1]["id"]
        examiner.visit("full", *LISTS, *paths, f"/HTEP/{waiting}", f"/HTEP/form/{waiting}")
        page.goto(f"{HOME}/cache/")
        page.on("dialog", lambda dialog: dialog.accept())
        page.get_by_role("button", name="Forget site.test").click()
        page.wait_for_url("**/cache/left?*")
        examiner.examine("left")
        examiner.visit("full", "/deleted/")
    assert not examiner.faults, "\n".join(examiner.faults)
