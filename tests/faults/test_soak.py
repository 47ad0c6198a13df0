"""Every fault in a seeded order, under every kind of work. docs/security.md says how to make the run longer."""

import io
import os
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, nullcontext, suppress
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from artour import Client, UserError
from tests.faults.faults import OF_THE_LINK, OF_THE_MACHINES, Rig
from tests.faults.user import ACTIVITIES, User, version_in
from tests.support.processes import wait_until
from wire_protocol.messages import name_of

SEED = int(os.environ.get("ARTOUR_SOAK_SEED", "1"))
ROUNDS = int(os.environ.get("ARTOUR_SOAK_ROUNDS", "1"))
DISKS = os.environ.get("ARTOUR_SOAK_DISKS")
# The longest outlasts the silence after which a link counts as down.
LENGTHS_S = (0.5, 1) if ROUNDS == 1 else (0.5, 1, 1, 2, 4, 12)
RECOVERY_S = 120


@pytest.fixture
def rig(tmp_path, authority):
    with closing(Rig(tmp_path, authority, random.Random(SEED), DISKS and Path(DISKS))) as made:
        made.start()
        yield made


def outstanding(rig):
    """Lets a site's later forms past one that needs a decision, as its user would."""
    if stuck := [e["id"] for e in rig.call("queue.entries", show="attention") if e["is_in_line"]]:
        rig.call("queue.set_aside", ids=stuck)
    return rig.call("queue.summary")["counts"]["outstanding"]


def drain(rig):
    """Gives up only once nothing has ended for a long while."""
    with suppress(AssertionError):
        while count := outstanding(rig):
            wait_until(lambda before=count: outstanding(rig) < before, timeout_s=RECOVERY_S)
    assert [(e["url"], e["state"], e["note"]) for e in rig.call("queue.entries", show="outstanding")] == []


def strike(rig, user, choices, slowest_s):
    for fault in choices.sample(OF_THE_LINK + OF_THE_MACHINES, len(OF_THE_LINK + OF_THE_MACHINES)):
        other = choices.choice((None, None, None, *OF_THE_LINK)) if fault in OF_THE_MACHINES else None
        with other(rig) if other else nullcontext(), fault(rig):
            time.sleep(choices.choice(LENGTHS_S))
        live, began_at = user.counts["live pages"], time.monotonic()
        wait_until(
            lambda at=live: user.counts["live pages"] > at, f"a page after {fault.__name__}", RECOVERY_S
        )
        slowest_s[fault.__name__] = max(slowest_s[fault.__name__], round(time.monotonic() - began_at, 1))
        outstanding(rig)


def was_spoiled(rig, *bodies):
    return any(name_of(body).hex() in rig.spoiled for body in bodies)


def check_writes(rig, user, entries, origin):
    arrivals = [asked for asked in origin.asked if asked.method != "GET"]
    times = Counter(f"http://{asked.headers['Host']}{asked.path}" for asked in arrivals)
    assert [url for url, count in times.items() if count > 1] == []
    for asked in arrivals:
        sent = user.written[f"http://{asked.headers['Host']}{asked.path}"]
        # A process that is killed while it sends leaves the origin with a request that is visibly short.
        assert sent.startswith(asked.body) and int(asked.headers["Content-Length"]) == len(sent)
    forms = [entry for entry in entries if entry["method"] == "POST"]
    assert user.answered | {form["url"] for form in forms if form["state"] == "done"} <= times.keys()
    for form in forms:
        if form["state"] == "failed":
            assert was_spoiled(rig, user.written[form["url"]]) and form["url"] not in times, form
        else:
            assert form["state"] in ("done", "unknown"), form


def check_results(rig, user, entries):
    for entry in (entry for entry in entries if entry["method"] == "GET"):
        assert entry["state"] == "done", entry
        path, result = urlsplit(entry["url"]).path, io.BytesIO()
        with suppress(UserError):
            Client(rig.csi.data).download("queue.result", result, id=entry["id"])
        if result.getvalue():
            assert version_in(path, result.getvalue()), entry
        else:
            user.counts["results spoiled on the laptop"] += 1
            assert was_spoiled(rig, *user.bodies_of(path)), entry
            assert user.visit(path)


def check_packages(rig, user):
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
                assert was_spoiled(rig, *user.bodies_of(path)), page


@pytest.mark.timeout(300 * (1 + ROUNDS))
def test_nothing_is_lost_repeated_or_wrong_and_it_recovers_unaided(rig, plain_origin):
    user, stopped, choices = User(rig, plain_origin), threading.Event(), random.Random(SEED)
    slowest_s = Counter()
    with ThreadPoolExecutor(len(ACTIVITIES)) as pool:
        doing = [
            pool.submit(user.keep_doing, each, random.Random(f"{SEED} {each.__name__}"), stopped)
            for each in ACTIVITIES
        ]
        try:
            for _ in range(ROUNDS):
                strike(rig, user, choices, slowest_s)
        finally:
            stopped.set()
    for each in doing:
        each.result()
    drain(rig)

    entries = rig.call("queue.entries")
    print(dict(Counter(f"{entry['method']} {entry['state']}" for entry in entries)))
    assert user.queued <= {entry["url"] for entry in entries}
    check_writes(rig, user, entries, plain_origin)
    check_results(rig, user, entries)
    rig.call("link.set_mode", mode="offline")
    check_packages(rig, user)
    print(dict(user.counts), "Seconds until the next live page:", dict(slowest_s))
    assert user.wrong == []
    assert user.answered and user.queued and user.packages
    for end in rig.ends:
        assert not (faults := [line for line in end.log.splitlines() if "Traceback" in line]), "\n".join(
            faults
        )
