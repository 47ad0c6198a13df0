"""What must be true once the faults have stopped and the queue has drained."""

import io
import re
from collections import Counter
from contextlib import suppress
from urllib.parse import urlsplit

from artour import Client, UserError
from tests.faults.site import PORTS, version_in
from tests.support.processes import wait_until

TIMEOUT_S = 120
_TROUBLE = re.compile("Traceback|level=(error|critical)|broke the protocol")


def check_logs(rig):
    for end in rig.ends:
        assert end.process.poll() is None, end.log
        trouble = "\n".join(filter(_TROUBLE.search, end.log.splitlines()))
        assert not trouble, trouble.replace("\\n", "\n")


def check_queue(rig, user):
    urls = {entry["url"] for entry in rig.call("queue.entries")}
    assert user.queued - urls == set() and user.deleted & urls == set()


def check_writes(rig, user, site):
    arrivals = [(_url_of(asked), asked) for asked in site.origin.asked if asked.method != "GET"]
    times = Counter(url for url, _ in arrivals)
    assert [url for url, count in times.items() if count > 1] == []
    for url, asked in arrivals:
        sent = user.written[url]
        # A process that is killed while it sends leaves the origin with a request that is visibly short.
        assert sent.startswith(asked.body) and int(asked.headers["Content-Length"]) == len(sent)
    whole = {url for url, asked in arrivals if asked.body == user.written[url]}
    assert user.answered <= whole
    for form in _entries(rig, "POST"):
        if form["state"] == "failed":
            assert rig.has_spoiled(user.written[form["url"]]) and form["url"] not in times, form
        else:
            assert form["state"] == "unknown" or (form["state"] == "done" and form["url"] in whole), form


def check_results(rig, user, site):
    for entry in _entries(rig, "GET"):
        assert entry["state"] == "done", entry
        path, result = urlsplit(entry["url"]).path, io.BytesIO()
        with suppress(UserError):
            Client(rig.csi.data).download("queue.result", result, id=entry["id"])
        if result.getvalue():
            assert version_in(path, result.getvalue()), entry
        else:
            user.counts["results spoiled on the laptop"] += 1
            assert any(map(rig.has_spoiled, site.bodies_of(path))), entry
            assert user.visit(path)


def check_answers(rig, user, site):
    for query_id, coast in user.queries.items():
        query = rig.call("query.show", id=query_id)
        assert query["state"] == "done", query
        found = sorted(urlsplit(page["url"]).path for page in query["answer"]["pages"] if page["hits"])
        assert found == [f"/port/{coast}-{n}" for n in range(PORTS)], query
    for recipe_id, coast in user.recipes.items():
        recipe = rig.call("recipe.show", id=recipe_id)
        assert recipe["state"] == "done", recipe
        names = [row["cells"]["name"] for row in recipe["rows"]]
        assert names == [f"Harbour {coast}-{n}" for n in range(PORTS)], recipe


def check_watches(rig, user, site):
    """Each still looks and reports unasked, and none that was deleted looks any more."""
    _publish_edition(rig, user, site)
    earlier = len(site.origin.asked)
    _publish_edition(rig, user, site)
    assert {_url_of(asked) for asked in site.origin.asked[earlier:]} & user.deleted == set()


def check_packages(rig, user, site):
    rig.call("link.set_mode", mode="offline")
    for name in user.packages:
        package = rig.call("package.show", name=name)
        assert package["state"] == "done" and len(package["pages"]) == 3, package
        for page in package["pages"]:
            path = urlsplit(page["url"]).path
            reply = rig.csi.fetch(page["url"])
            if reply.status == 200:
                assert version_in(path, reply.body), page
            else:
                user.counts["package files spoiled"] += 1
                assert any(map(rig.has_spoiled, site.bodies_of(path))), page


def _publish_edition(rig, user, site):
    site.edition += 1
    for watch_id, number in user.watches.items():
        text = f"Bulletin {number}, edition {site.edition}."

        def has_reported(watch_id=watch_id, text=text):
            return (rig.call("watch.show", id=watch_id)["text"] or "").strip() == text

        wait_until(has_reported, f"watch {watch_id} to report {text!r}", TIMEOUT_S)


def _entries(rig, method):
    return [entry for entry in rig.call("queue.entries") if entry["method"] == method]


def _url_of(asked):
    return f"http://{asked.headers['Host']}{asked.path}"
