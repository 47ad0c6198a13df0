"""Takes the manual's screenshots, on the trip that the guide follows: `.venv/bin/python -m tests.docs.pictures`."""

import io
import tempfile
from contextlib import closing
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from tests.docs import harbour
from tests.docs.harbour import HOME
from tests.support.browser import chromium
from tests.support.origin import Authority, Origin
from tests.support.processes import ROOT, World, wait_until

ARTOUR = "http://artour.web.express"
WIDTH = 720


def shot(page, height):
    page.set_viewport_size({"width": WIDTH, "height": height})
    picture = Image.open(io.BytesIO(page.screenshot())).convert("RGB")
    ImageDraw.Draw(picture).rectangle([0, 0, WIDTH - 1, height - 1], outline="#9aa4ae")
    return picture


def save(name, picture):
    (folder := ROOT / "docs/pictures").mkdir(exist_ok=True)
    picture.quantize(256, Image.Quantize.MAXCOVERAGE, kmeans=2).save(folder / f"{name}.png", optimize=True)


def lite_beside_full(csi, page):
    both = Image.new("RGB", (2 * WIDTH + 24, 580), "white")
    font = ImageFont.load_default(22)
    for place, form, title in ((0, "full", "The site's own page"), (1, "lite", "Its lite page")):
        csi.call("settings.change", changes={"pages": form})
        # A first lite page tells the CSI how wide the window is.
        page.goto(f"{HOME}/notices/fuel", wait_until="networkidle")
        page.goto(HOME, wait_until="networkidle")
        page.get_by_text("Lite page" if form == "lite" else "Accept all").wait_for()
        both.paste(shot(page, 540), (place * (WIDTH + 24), 40))
        ImageDraw.Draw(both).text((place * (WIDTH + 24), 6), title, "#17303f", font)
        csi.call("profiles.use", name="satellite")
    csi.call("settings.change", changes={"pages": "full"})
    save("lite", both)


def before_leaving(csi, page):
    csi.call("package.add", name="Harbour", urls=[HOME], rules={"depth": 1})
    wait_until(lambda: csi.call("package.progress", name="Harbour")["state"] == "done", timeout_s=120)
    page.goto(f"{ARTOUR}/packages/")
    page.get_by_role("link", name="Harbour").first.click()
    save("package", shot(page, 515))
    page.goto(f"{HOME}/report")


def with_no_link(csi, page):
    csi.cut()
    page.goto(f"{HOME}/notices/dredging")
    save("saved-copy", shot(page, 200))
    page.goto(f"{HOME}/forecast")
    for report in (("Buoy 9", "60 09.2 N, 1 08.5 W", "The light is out."), ("North beacon", "", "It leans.")):
        page.goto(f"{HOME}/report")
        for label, text in zip(("Mark", "Position", "What you saw"), report, strict=True):
            page.get_by_label(label).fill(text)
        page.get_by_role("button", name="Send report").click()
        page.get_by_text("What you typed").wait_for()
        if report[1]:
            save("receipt", shot(page, 570))
    page.goto(ARTOUR)


def back_in_touch(csi, page):
    csi.reconnect()
    wait_until(lambda: all(entry["finished_at"] for entry in csi.entries()), timeout_s=120)
    page.goto(ARTOUR)
    save("overview", shot(page, 665))
    (refused,) = (entry for entry in csi.entries() if entry["state"] == "refused")
    page.goto(f"{ARTOUR}/HTEP/form/{refused['id']}")
    save("refused", shot(page, 460))


def main():
    with tempfile.TemporaryDirectory() as name:
        authority = Authority(folder := Path(name))
        with closing(Origin(authority)) as origin, closing(World(folder, authority)) as world:
            harbour.serve(origin)
            csi, _ = world.pair(ports={"443": origin.port}, images="auto", notify=False)
            csi.call("profiles.set", name="satellite", values={"price_per_mb": 6.5, "budget_mb": 50})
            with chromium(csi, folder / "browser", viewport={"width": WIDTH, "height": 540}) as context:
                context.set_default_timeout(90_000)
                for step in (lite_beside_full, before_leaving, with_no_link, back_in_touch):
                    step(csi, context.pages[0])


if __name__ == "__main__":
    main()
