"""Checks a page with npm's axe-core, at a phone's width in the light and at a desktop's in the dark.

With ARTOUR_SCREENSHOTS set to a folder, each page is also saved there at both widths, light and dark.
"""

import os
import re
from contextlib import contextmanager

from tests.support.browser import chromium
from tests.support.programs import npm_package

VERSION = "4.10.3"
HOME = "http://artour.web.express"
DESKTOP, PHONE = {"width": 1100, "height": 800}, {"width": 360, "height": 740}
FAULTS = """async ([part, options]) => (await axe.run(part, { resultTypes: ["violations"], ...options })).violations
    .filter((each) => ["serious", "critical"].includes(each.impact))
    .flatMap((each) => each.nodes.slice(0, 3).map((node) => `${each.id}: ${node.html.slice(0, 150)}`))"""
PROGRAMMERS_WORDS = re.compile(
    r"\b[a-z]+_(mb|s|kb)\b|[Ee]xpected `?(int|float|str)|artour (queue|settings|profile) "
)


class Examiner:
    def __init__(self, page, axe):
        self.page, self.faults, self._axe = page, [], axe

    def visit(self, when, *paths, status=200):
        for path in paths:
            assert self.page.goto(HOME + path).status == status, path
            self.examine(f"{when} {path}")

    def examine(self, name, part="html", *, will_load=True):
        """`part` is what artour has put into a site's page. One that is cut, or begins a download, never loads."""
        page = self.page
        if will_load:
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


@contextmanager
def examining(csi, home, cache, log_in=None):
    """Yields an Examiner with a browser of its own, and fails at the end with all that it has found."""
    axe = (npm_package(cache, "axe-core", VERSION) / "axe.min.js").read_text()
    with chromium(csi, home, log_in) as context:
        yield (examiner := Examiner(context.pages[0], axe))
    assert not examiner.faults, "\n".join(examiner.faults)
