"""Submissions under seeded link cuts and kills of either end. ARTOUR_SOAK_FORMS=1000 makes it the full run."""

import os
import random
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from http.client import HTTPException
from itertools import count

import pytest

from tests.support.origin import HTML
from tests.support.processes import wait_until

FORMS = int(os.environ.get("ARTOUR_SOAK_FORMS", "60"))
SITES = ("a.test", "b.test", "c.test")
FAULTS = ("break", "cut", "kill ssi", "break", "cut", "kill csi")
FORMS_PER_FAULT = max(8, FORMS // 50)


class Soak:
    def __init__(self, csi, ssi, origin, seed):
        self.csi, self.ssi, self.origin, self.random = csi, ssi, origin, random.Random(seed)
        self.acknowledged, self.unknown, self.in_flight_at_kills = set(), set(), set()
        self.faults, self.arriving = [], threading.Event()
        origin.serve("/save", self._save)

    def arrivals(self, site):
        asked = (each for each in self.origin.requests("/save") if each.headers["Host"].startswith(site))
        return [int(each.body.partition(b"&")[0][2:]) for each in asked]

    def submit(self, number):
        site, padding = SITES[number % len(SITES)], random.Random(number)
        body = f"n={number}&text={padding.randbytes(padding.choice((10, 500, 30_000))).hex()}".encode()
        with suppress(OSError, HTTPException):
            reply = self.csi.submit(self.origin.url(f"/save?{number}", site), body)
            if reply.status == 201 or "queued" in reply.headers.get("Proxy-Status", ""):
                self.acknowledged.add(number)

    def strike(self, fault, delay_s):
        """Timed from a form's arrival at the origin, so that many fall between the write and the reply."""
        self.arriving.clear()
        self.arriving.wait(1)
        time.sleep(delay_s)
        self.faults.append(fault)
        if fault == "break":
            self.csi.link.break_connections()
        elif fault == "cut":
            self.csi.link.cut()
        else:
            (self.ssi if fault == "kill ssi" else self.csi).kill()

    def recover(self, fault):
        if fault == "kill ssi":
            self._note_in_flight()
            self.ssi.start()
        elif fault == "kill csi":
            self.csi.start()
        self.csi.reconnect()

    def is_settled(self):
        """Sets aside what is unknown, as a user who had looked at the site would."""
        entries = self.csi.entries()
        for entry in entries:
            if (
                entry["state"] == "unknown"
                and (number := int(entry["url"].partition("?")[2])) not in self.unknown
            ):
                self.unknown.add(number)
                self.csi.call("queue.set_aside", ids=[entry["id"]])
        return all(entry["state"] in ("done", "unknown") for entry in entries)

    def _note_in_flight(self):
        """A site has one form on its way at a time: the last that arrived, or the one after it."""
        for site in SITES:
            last = max(self.arrivals(site), default=-1)
            later = (
                n
                for n in sorted(self.acknowledged - self.unknown)
                if n > last and SITES[n % len(SITES)] == site
            )
            self.in_flight_at_kills |= {last, next(later, last)}

    def _save(self, asked):
        self.arriving.set()
        time.sleep(random.Random(asked.target).uniform(0, 0.03))
        return 201, HTML, "<title>Created</title>"


@pytest.mark.timeout(180 + FORMS * 2)
def test_none_is_lost_none_goes_twice_and_each_site_sees_them_in_order(world, origin):
    soak, numbers, faults = Soak(*world.pair(), origin, seed=4), count(), []
    with ThreadPoolExecutor(1) as pool:
        while len(soak.acknowledged) < FORMS:
            faults = faults or soak.random.sample(FAULTS, len(FAULTS))
            fault, strikes_at = faults.pop(), soak.random.randrange(FORMS_PER_FAULT)
            for turn in range(FORMS_PER_FAULT):
                if turn == strikes_at:
                    striking = pool.submit(soak.strike, fault, soak.random.uniform(0, 0.04))
                soak.submit(next(numbers))
            striking.result()
            soak.recover(fault)
            soak.is_settled()
    wait_until(soak.is_settled, "the queue to settle", 60 + FORMS)

    arrivals = [soak.arrivals(site) for site in SITES]
    arrived = {number for each in arrivals for number in each}
    print(
        f"{len(soak.acknowledged)} acknowledged, {len(soak.csi.entries())} queued, {len(soak.unknown)} unknown"
    )
    print({fault: soak.faults.count(fault) for fault in FAULTS})
    assert all(each == sorted(set(each)) for each in arrivals)
    assert soak.acknowledged - soak.unknown <= arrived
    assert soak.unknown <= soak.in_flight_at_kills
    assert set(soak.faults) == set(FAULTS)
