"""A site that takes inspection reports with photographs, and may not be saved."""

import io
import re

from PIL import Image

from tests.support.origin import HTML

FORM = """<!doctype html><html lang=en><meta charset=utf-8><meta name=viewport content="width=device-width">
<title>Add report | Inspections</title><main><h1>Add report</h1>{error}
<form method=post action=/report enctype=multipart/form-data>
<input type=hidden name=csrf_token value=a1b2c3d4e5f6>
<p><label>Result <select name=result><option value=1>Passed<option value=2>Failed</select></label>
<p><label>Building <input name=building></label><p><label>Notes <textarea name=notes></textarea></label>
<p><label>Photo <input type=file name=photo></label><p><button name=save value=1>Save</button></form></main>"""
ADDED_BY_SCRIPT = """document.forms[0].insertAdjacentHTML(
    'beforeend', '<input type=hidden name=rows-__prefix__-id><input type=hidden name=rows-0-id>')"""
POLICY = {**HTML, "Cache-Control": "no-store", "Content-Security-Policy": "default-src 'self'"}
OBJECTION = "Give the number of the building."


def photograph():
    """It is stored lying on its side, as a phone stores one."""
    (exif := Image.Exif())[0x0112] = 6
    image = Image.merge("RGB", [Image.linear_gradient("L").rotate(angle) for angle in (0, 90, 180)])
    image.resize((800, 600)).save(file := io.BytesIO(), "JPEG", exif=exif)
    return {"name": "roof.jpg", "mimeType": "image/jpeg", "buffer": file.getvalue()}


class Inspections:
    """It refuses a building with no number, and breaks on one that is called "Crash"."""

    def __init__(self, origin):
        self.origin = origin
        self.url = origin.serve("/report", self._answer)
        origin.serve("/saved", "<title>Saved</title><h1>Report saved</h1>")

    @property
    def buildings(self):
        return [_building_in(each) for each in self.origin.requests("/report", "POST")]

    def fill_in(self, page, building, notes="", photo=None):
        """The form is open in `page`."""
        page.get_by_label("Building").fill(building)
        page.get_by_label("Notes").fill(notes)
        if photo:
            page.get_by_label("Photo").set_input_files(photo)
        page.evaluate(ADDED_BY_SCRIPT)
        page.get_by_role("button", name="Save").click()
        page.get_by_role("heading", name="Your form is queued").wait_for()

    def _answer(self, asked):
        if asked.method == "GET":
            return 200, POLICY, FORM.format(error="")
        if (building := _building_in(asked)) == "Crash":
            return 500, HTML, "Broken"
        if not re.search(r"\d", building):
            return 200, POLICY, FORM.format(error=f"<p class=errornote>{OBJECTION}</p>")
        return 303, {"Location": "/saved"}, b""


def _building_in(asked):
    return re.search(rb'name="building"\r\n\r\n(.*)\r\n', asked.body)[1].decode()
