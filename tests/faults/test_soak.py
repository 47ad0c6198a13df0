"""Every fault in a seeded order, under every kind of work.

It browses, queues pages and downloads, sends forms, runs packages, queries, recipes and watches, and deletes work
on its way, all at once, through real processes. Meanwhile it kills each end, cuts and stalls the link, changes its
address, moves both clocks by up to 400 days, fills each disk, damages and deletes body files, and erases the SSI's
data. Its only help is to pair again after that, and to set aside a form that needs a decision. It then checks that:

- every acknowledged request is in the queue and has ended, and none that writes reached its site twice;
- every body and answer was exact, and a result is missing only where the laptop's own file was spoiled;
- every kind of work succeeds again, every watch reports unasked, and no deleted watch goes on looking;
- neither end logged an error.

For a longer run: `ARTOUR_SOAK_SEED=7 ARTOUR_SOAK_ROUNDS=5 ./run test -s tests/faults/test_soak.py`. A round has
each fault once. A limit on file size stands in for the full disk, unless `ARTOUR_SOAK_DISKS` names a folder with
two file systems that the soak may fill, mounted at `csi` and `ssi`. The seed fixes the faults and the user's
choices, but not their timing.
"""

import os
import random
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing, suppress
from pathlib import Path

import pytest

from tests.faults import checks
from tests.faults.checks import TIMEOUT_S
from tests.faults.faults import OF_THE_LINK, OF_THE_MACHINES, Rig
from tests.faults.site import Site
from tests.faults.user import ACTIVITIES, User
from tests.support.processes import wait_until

pytestmark = pytest.mark.long

SEED = int(os.environ.get("ARTOUR_SOAK_SEED", "1"))
ROUNDS = int(os.environ.get("ARTOUR_SOAK_ROUNDS", "1"))
DISKS = os.environ.get("ARTOUR_SOAK_DISKS")
# The longest outlasts the silence after which a link counts as down.
LENGTHS_S = (0.5, 1) if ROUNDS == 1 else (0.5, 1, 1, 2, 4, 12)
HUNG_S = 3 * TIMEOUT_S


@pytest.fixture
def rig(tmp_path, authority):
    with closing(Rig(tmp_path, authority, random.Random(SEED), DISKS and Path(DISKS))) as made:
        made.start()
        yield made
        checks.check_logs(made)


def note_progress():
    """Winds pytest-timeout's alarm again, so that it measures a hang and not the length of the run."""
    signal.alarm(HUNG_S)


def outstanding(rig):
    """Lets a site's later forms past one that needs a decision, as its user would."""
    if stuck := [e["id"] for e in rig.call("queue.entries", show="attention") if e["is_in_line"]]:
        rig.call("queue.set_aside", ids=stuck)
    return rig.call("queue.summary")["counts"]["outstanding"]


def drain(rig):
    """Gives up only once nothing has ended for a long while."""
    with suppress(AssertionError):
        while count := outstanding(rig):
            wait_until(lambda before=count: outstanding(rig) < before, timeout_s=TIMEOUT_S)
            note_progress()
    assert [(e["url"], e["state"], e["note"]) for e in rig.call("queue.entries", show="outstanding")] == []


def wait_for_form(rig, arrived):
    def has_arrived():
        outstanding(rig)
        return arrived.is_set()

    wait_until(has_arrived, "a form to reach the site", TIMEOUT_S)


def strike(rig, user, site, choices, slowest_s):
    for fault in choices.sample(OF_THE_LINK + OF_THE_MACHINES, len(OF_THE_LINK + OF_THE_MACHINES)):
        other = choices.choice((None, None, None, *OF_THE_LINK)) if fault in OF_THE_MACHINES else None
        with ExitStack() as struck:
            # Left to chance, few faults would fall between a form and its reply.
            with site.holding_forms() as arrived:
                wait_for_form(rig, arrived)
                for each in filter(None, (other, fault)):
                    struck.enter_context(each(rig))
            time.sleep(choices.choice(LENGTHS_S))
        live, began_at = user.counts["live pages"], time.monotonic()
        wait_until(
            lambda at=live: user.counts["live pages"] > at, f"a page after {fault.__name__}", TIMEOUT_S
        )
        slowest_s[fault.__name__] = max(slowest_s[fault.__name__], round(time.monotonic() - began_at, 1))
        note_progress()
        outstanding(rig)


def work_through_faults(rig, user, site):
    stopped, choices, slowest_s = threading.Event(), random.Random(SEED), Counter()
    with ThreadPoolExecutor(len(ACTIVITIES)) as pool:
        doing = [
            pool.submit(user.keep_doing, each, random.Random(f"{SEED} {each.__name__}"), stopped)
            for each in ACTIVITIES
        ]
        try:
            for _ in range(ROUNDS):
                strike(rig, user, site, choices, slowest_s)
        finally:
            stopped.set()
    for each in doing:
        each.result()
    print("Seconds until the next live page:", dict(slowest_s))


def work_in_calm(rig, user):
    """With no fault to excuse it, nothing may be refused, and no write may be left in doubt."""
    earlier = set(user.written)
    for activity in ACTIVITIES:
        user.do(activity, random.Random(SEED))
    drain(rig)
    delivered = {entry["url"] for entry in rig.call("queue.entries", show="done")}
    assert user.written.keys() - earlier <= user.answered | delivered


@pytest.mark.timeout(HUNG_S, method="signal")
def test_nothing_is_lost_repeated_or_wrong_and_it_recovers_unaided(rig, plain_origin):
    user = User(rig, site := Site(plain_origin))
    work_through_faults(rig, user, site)
    drain(rig)
    work_in_calm(rig, user)
    print(dict(Counter(f"{entry['method']} {entry['state']}" for entry in rig.call("queue.entries"))))

    checks.check_queue(rig, user)
    for check in (
        checks.check_writes,
        checks.check_results,
        checks.check_answers,
        checks.check_watches,
        checks.check_packages,
    ):
        note_progress()
        check(rig, user, site)
    print(dict(user.counts))
    assert user.wrong == []
