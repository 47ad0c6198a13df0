"""An invented harbour's site, for the manual's screenshots. A script builds its first page, as on many real ones."""

import io
import json
import math
import random

from PIL import Image, ImageDraw, ImageFilter

from tests.support.origin import HTML

HOME = "https://harbour.example.com"
NOTICES = {
    "dredging": ("Dredging in the north channel", "Keep 50 m clear of the dredger until Friday."),
    "fuel": ("The fuel berth has new hours", "It is open from 06:00 to 20:00 every day."),
    "buoy": ("Buoy 7 is unlit", "Pass it to the east, and report any others."),
}
STYLE = """
body { margin: 0; font: 15px/1.45 "Liberation Sans", sans-serif; color: #17303f; background: #fff }
header { display: flex; gap: 18px; align-items: baseline; padding: 12px 20px; background: #0f4c66 }
header a { color: #fff; text-decoration: none } header b { flex: 1; font-size: 19px; color: #fff }
main { padding: 0 20px } h1 { margin: 14px 0 4px; font-size: 24px } h2 { margin: 10px 0 4px; font-size: 17px }
img { display: block; width: 100%; height: auto } p { margin: 4px 0 } a { color: #0b6289 }
.columns { display: grid; grid-template-columns: 1fr 1fr; gap: 20px } canvas { width: 100% }
label, input, textarea { display: block; margin: 4px 0; font: inherit } .error { color: #b00020 }
#cookie-consent { position: fixed; inset: auto 0 0; padding: 14px 20px; color: #fff; background: #222 }
"""
SCRIPT = """
const notices = await (await fetch("/notices.json")).json();
document.querySelector("#notices").innerHTML = notices.map(
  ([name, title, text]) => `<p><a href="/notices/${name}">${title}</a><br>${text}`).join("");
const pen = document.querySelector("canvas").getContext("2d");
pen.fillStyle = "#8fc9de";
for (let x = 0; x < 280; x++) pen.fillRect(x, 55 + 38 * Math.sin(x / 23), 1, 120);
pen.fillStyle = "#17303f"; pen.font = "13px sans-serif";
pen.fillText("09:18  3.4 m", 72, 12); pen.fillText("21:42  3.4 m", 205, 12);
document.body.insertAdjacentHTML("beforeend", `<div id=cookie-consent role=dialog>We use cookies to improve
  your visit. <button>Accept all</button> <button>Manage cookies</button></div>`);
"""
FIRST_PAGE = """
<h1>Welcome to Skerry Harbour</h1><p>Pilots board at the fairway buoy. Call on channel 12 an hour before you arrive.
<div class=columns><section><h2>Notices to mariners</h2><div id=notices></div></section>
<section><h2>Today's tide</h2><canvas width=280 height=120></canvas></section></div>
<script type=module src=/harbour.js></script>
"""


def page(title, body, top=""):
    return f"""<!doctype html><html lang=en><meta name=viewport content="width=device-width"><title>{title}</title>
<link rel=stylesheet href=/harbour.css><link rel=icon href="data:,">
<header><b>Skerry Harbour</b><a href=/>Home</a><a href=/report>Report a fault</a></header>{top}<main>{body}</main>
""".encode()


def report_form(error=""):
    form = f"""<h1>Report a fault</h1>{error}<form method=post>
<label>Mark <input name=mark></label><label>Position <input name=position></label>
<label>What you saw <textarea name=seen></textarea></label><button>Send report</button></form>"""
    return page("Report a fault", form)


def report(asked):
    if asked.method == "GET":
        return 200, HTML, report_form()
    if b"position=&" in asked.body:
        return 200, HTML, report_form("<p class=error role=alert>Give the position of the mark.</p>")
    return 303, {"Location": "/thanks"}, b""


def coast():
    """A lighthouse under hills, with a photograph's grain."""
    width, height, shore = 1920, 540, 350
    picture = Image.new("RGB", (width, height))
    pen = ImageDraw.Draw(picture)
    for y in range(height):
        sky, sea = (120 + y // 3, 175 + y // 7, 220 - y // 20), (40, 210 - y // 4, 235 - y // 4)
        pen.line([(0, y), (width, y)], sky if y < shore else sea)
    for rise, step, colour in ((170, 260, "#7c9cab"), (90, 170, "#4f7a72")):
        ridge = [(x, shore - rise * abs(math.sin(x / step)) * (1 - x / 1500)) for x in range(0, 1501, 10)]
        pen.polygon(ridge, colour)
    pen.ellipse([1470, 340, 1790, 420], "#3d4a50")
    pen.polygon([(1595, 360), (1610, 150), (1650, 150), (1665, 360)], "white")
    pen.polygon([(1600, 290), (1604, 230), (1656, 230), (1660, 290)], "#c8402f")
    pen.polygon([(1600, 150), (1630, 105), (1660, 150)], "#c8402f")
    pen.polygon([(760, 440), (960, 440), (930, 475), (785, 475)], "#b5482f")
    pen.rectangle([810, 400, 880, 440], "white")
    grain = Image.frombytes("L", picture.size, random.Random(1).randbytes(width * height)).convert("RGB")
    picture = Image.blend(picture.filter(ImageFilter.GaussianBlur(1)), grain, 0.04)
    picture.save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()


def serve(origin):
    banner = "<img src=/coast.jpg width=1920 height=540 alt='The lighthouse at the harbour mouth'>"
    origin.serve("/", page("Skerry Harbour", FIRST_PAGE, banner))
    origin.serve("/coast.jpg", coast(), {"Content-Type": "image/jpeg"})
    origin.serve("/harbour.css", STYLE.encode(), {"Content-Type": "text/css"})
    origin.serve("/harbour.js", SCRIPT.encode(), {"Content-Type": "text/javascript"})
    listing = json.dumps([[name, *notice] for name, notice in NOTICES.items()])
    origin.serve("/notices.json", listing.encode(), {"Content-Type": "application/json"})
    for name, (title, text) in NOTICES.items():
        origin.serve(f"/notices/{name}", page(title, f"<h1>{title}</h1><p>{text}"))
    origin.serve("/forecast", page("Coastal forecast", "<h1>Coastal forecast</h1><p>South-west 4, good."))
    origin.serve("/report", report)
    origin.serve("/thanks", page("Thank you", "<p role=status class=success>Your report has been received."))
