"""A user who does everything at once, and notes what was acknowledged and what was wrong."""

import time
from collections import Counter
from contextlib import suppress
from http.client import HTTPException

from artour import UserError
from csi.settings import OWN_HOST
from tests.faults.site import script_of, version_in

# A slow machine would otherwise be handed work faster than it ends any.
_MOST_OUTSTANDING = 80
_KEPT_WATCHES = 3
_RECIPE = 'start = "{}"\nfollow.port = "a"\nsteps.port.fields.name = "h1"'
_OWN_PAGES = ("", "HTEP/", "cache/", "watches/", "packages/", "queries/", "recipes/", "search/?q=harbour")


class User:
    def __init__(self, rig, site):
        self._call, self._csi, self._site = rig.call, rig.csi, site
        self.counts, self.wrong = Counter(), []
        self.queued, self.answered, self.packages = set(), set(), set()
        self.written = {}
        """The body of each unsafe request, by its URL."""
        self.watches, self.queries, self.recipes = {}, {}, {}
        """By id, the number of the bulletin or coast that each is about."""
        self.deleted = set()
        """The URLs of entries and of watches."""

    def keep_doing(self, activity, choices, stopped):
        while not stopped.wait(choices.uniform(0, 2 * ACTIVITIES[activity])):
            with suppress(OSError, HTTPException, UserError):
                if activity is User.browse or self._has_room():
                    self.do(activity, choices)

    def do(self, activity, choices):
        self.counts[activity.__name__] += 1
        activity(self, choices, self.counts[activity.__name__])

    def browse(self, choices, _):
        path = f"/{choices.choice(('page',) * 7 + ('file',))}/{choices.randrange(6)}"
        if self.visit(path) and "page" in path:
            self._load_script(path)

    def visit(self, path):
        """Returns whether the page came."""
        url, earlier = self._site.url(path), self._site.versions[path]
        reply = self._csi.navigate(url)
        if reply.status == 200:
            is_live = "hit" not in ", ".join(reply.headers.get_all("Cache-Status"))
            self.counts["live pages" if is_live else "saved pages"] += 1
            self._check(path, reply, newer_than=earlier if is_live else 0)
        elif _is_queued(reply):
            self.queued.add(url)
        return reply.status == 200

    def look_at_own_page(self, choices, _):
        reply = self._csi.navigate(url := f"http://{OWN_HOST}/{choices.choice(_OWN_PAGES)}")
        if reply.status != 200:
            self.wrong.append((url, reply.status, reply.body[-300:]))

    def queue_page(self, _, number):
        self.queued.add(self._queue(f"/page/{100 + number}")["url"])

    def download(self, _, number):
        self.queued.add(self._queue(f"/{'atlas' if number % 8 == 0 else 'file'}/{100 + number}")["url"])

    def submit_form(self, choices, number):
        url = self._site.url(f"/form/{number}", choices.choice(("a.test", "b.test", "c.test")))
        text = choices.randbytes(choices.choice((9, 9, 900, 900, 9000, 300_000))).hex()
        body = self.written[url] = f"text={text}".encode()
        reply = self._csi.submit(url, body)
        if reply.status == 201:
            self.answered.add(url)
        elif _is_queued(reply):
            self.queued.add(url)

    def write_by_script(self, choices, number):
        url = self._site.url(f"/record/{number}")
        body = self.written[url] = choices.randbytes(2000)
        if self._csi.fetch(url, "PUT", body=body).status == 201:
            self.answered.add(url)

    def package(self, _, number):
        paths = [f"/{kind}/{number}000{each}" for each, kind in enumerate(("page", "page", "file"))]
        urls = [self._site.url(path, "library.test") for path in paths]
        self._call("package.add", name=f"set {number}", urls=urls, rules={"scripts": "off"})
        self.packages.add(f"set {number}")

    def query(self, _, number):
        self.queries[self._start_query(number)] = number

    def recipe(self, _, number):
        self.recipes[self._start_recipe(number)] = number

    def watch(self, choices, number):
        """Every bulletin changes, one more is watched, and any of those watched may be given up."""
        self._site.edition += 1
        terms = {"every": "1s", "save": choices.random() < 0.5}
        self.watches[self._call("watch.add", url=self.bulletin_url(number), terms=terms)["id"]] = number
        if len(self.watches) > _KEPT_WATCHES:
            url = self.bulletin_url(self.watches.pop(unwanted := choices.choice(list(self.watches))))
            self._call("watch.delete", id=unwanted)
            self.deleted.add(url)

    def change_mind(self, choices, number):
        """Asks for something, and deletes it at any stage of its way."""
        kind = choices.choice(("file", "page", "query", "recipe"))
        if kind in ("file", "page"):
            entry = self._queue(f"/{kind}/{9000 + number}")
            time.sleep(choices.uniform(0, 0.3))
            self._call("queue.delete", ids=[entry["id"]])
            self.deleted.add(entry["url"])
        else:
            job_id = (self._start_query if kind == "query" else self._start_recipe)(9000 + number)
            time.sleep(choices.uniform(0, 0.3))
            self._call(f"{kind}.delete", id=job_id)

    def bulletin_url(self, number):
        return self._site.url(f"/bulletin/{number}", "weather.test")

    def _has_room(self):
        return self._call("queue.summary")["counts"]["outstanding"] < _MOST_OUTSTANDING

    def _load_script(self, page_path):
        """As a browser asks, so that the push answers it."""
        asked = {"Accept": "*/*", "Sec-Fetch-Dest": "script", "Referer": self._site.url(page_path)}
        reply = self._csi.fetch(self._site.url(path := script_of(page_path)), headers=asked)
        if reply.status == 200:
            self.counts["scripts"] += 1
            self._check(path, reply, newer_than=0)

    def _check(self, path, reply, newer_than):
        if version_in(path, reply.body) <= newer_than:
            self.wrong.append((path, newer_than, dict(reply.headers), reply.body[:80]))

    def _queue(self, path):
        return self._call("queue.add", urls=[self._site.url(path)])[0]

    def _start_query(self, coast):
        text = self._call("query.write", words="harbour", url=self._coast_url(coast), links=1)
        return self._call("query.run", text=text)["id"]

    def _start_recipe(self, coast):
        return self._call("recipe.run", text=_RECIPE.format(self._coast_url(coast)))["id"]

    def _coast_url(self, number):
        return self._site.url(f"/coast/{number}", "pilot.test")


def _is_queued(reply):
    return "queued" in reply.headers.get("Proxy-Status", "")


ACTIVITIES = {
    User.browse: 0.15,
    User.look_at_own_page: 0.7,
    User.queue_page: 0.7,
    User.download: 1.5,
    User.submit_form: 0.4,
    User.write_by_script: 0.7,
    User.package: 3,
    User.query: 3,
    User.recipe: 3,
    User.watch: 1,
    User.change_mind: 0.7,
}
"""With the mean pause between two turns, in seconds."""
