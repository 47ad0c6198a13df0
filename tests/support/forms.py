"""A small site with one form, for tests of what becomes of submissions."""

import io
import json
from urllib.parse import parse_qsl

from artour import Client
from tests.support.origin import HTML

PAGE = """<!doctype html><title>Report</title><form method=post action="{action}">
<input type=hidden name={token_name} value={token}><label>Note <input name=note value="{note}"></label>
<button name=save value=1>Save</button></form>"""


class Desk:
    """It takes a report only with its present token. `reply`, if it is set, answers in the place of a redirect."""

    def __init__(self, origin, host="site.test", action="/save", token_name="_token"):
        self.origin, self.host, self.action, self.token_name = origin, host, action, token_name
        self.token, self.note, self.reply = "first", "", None
        self.page_url, self.save_url = origin.url("/form", host), origin.url("/save", host)
        origin.serve(
            "/form", lambda asked: (200, {**HTML, "Cache-Control": "no-store"}, PAGE.format(**vars(self)))
        )
        origin.serve("/save", self._save)
        origin.serve("/thanks", "<title>Thanks</title>Thank you.")

    @property
    def notes(self):
        return [dict(parse_qsl(each.body.decode()))["note"] for each in self.origin.requests("/save", "POST")]

    def submit(self, csi, note, headers=None, url=None, token="first"):
        body = f"{self.token_name}={token}&note={note}&save=1".encode()
        return csi.submit(url or self.save_url, body, {"Referer": self.page_url, **(headers or {})})

    def _save(self, asked):
        if self.reply:
            return self.reply(asked)
        if dict(parse_qsl(asked.body.decode())).get(self.token_name) != self.token:
            return 403, HTML, "<title>Forbidden</title>"
        return 303, {"Location": "/thanks"}, b""


def open_entry(page, entry):
    page.goto(f"http://artour.web.express/HTEP/form/{entry['id']}")


def unfold(page):
    page.click("#more summary")


def open_editor(page, entry, link="Edit"):
    open_entry(page, entry)
    unfold(page)
    page.get_by_role("link", name=link, exact=True).click()
    page.wait_for_selector("#artour-editor")
    page.wait_for_load_state()


def save(page, button="#artour-save"):
    """Returns the text of the entry's state."""
    page.click(button)
    return page.inner_text("#state")


def exported(csi, entry):
    Client(csi.data).download("forms.export", file := io.BytesIO(), id=entry["id"])
    return json.loads(file.getvalue())
