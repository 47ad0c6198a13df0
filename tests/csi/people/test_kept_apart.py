"""Three people with two sign-ins each, on two devices, in a seeded jumble. No marker may reach another."""

import os
import random
import re
from urllib.parse import parse_qsl

import pytest

from artour_core.browsing.cookies import cookie_pairs
from tests.support.crew import OWN, Window, add_person
from tests.support.origin import HTML
from tests.support.processes import wait_until

pytestmark = pytest.mark.long

SEED = int(os.environ.get("ARTOUR_SEED", "14"))
STEPS = int(os.environ.get("ARTOUR_STEPS", "500"))
MARKER = re.compile(r"marker-(\w+)")
CACHING = [
    {"Cache-Control": "private, max-age=600"},
    {"Cache-Control": "max-age=600"},
    {"Cache-Control": "no-store"},
    {"Cache-Control": "public, max-age=600", "Vary": "Cookie"},
    {"Cache-Control": "no-cache", "ETag": '"the same for all"'},
    {"Last-Modified": "Mon, 01 Jan 2024 00:00:00 GMT"},
]


class Office:
    """A site on which every reply to a user carries their marker, and which renews its cookie now and then."""

    def __init__(self, origin):
        self.origin, self.sessions, self.saved = origin, {}, []
        self._choices = random.Random(SEED)
        origin.fallback = self._page
        origin.serve("/login", self._sign_in)
        origin.serve("/logout", self._sign_out)
        origin.serve("/save", self._save)

    def _user(self, asked):
        return self.sessions.get(dict(cookie_pairs(asked.headers["Cookie"] or "")).get("sid"))

    def _cookie_for(self, user):
        self.sessions[value := f"{self._choices.getrandbits(64):016x}.marker-{user}"] = user
        return {"Set-Cookie": f"sid={value}; Path=/; HttpOnly"}

    def _sign_in(self, asked):
        return (
            303,
            {"Location": "/page/0", **self._cookie_for(dict(parse_qsl(asked.body.decode()))["user"])},
            "",
        )

    def _sign_out(self, asked):
        return 200, {"Set-Cookie": "sid=; Max-Age=0; Path=/", "Cache-Control": "no-store"}, "Bye"

    def _save(self, asked):
        self.saved.append((dict(parse_qsl(asked.body.decode()))["by"], user := self._user(asked)))
        return (
            200,
            {**HTML, **(self._cookie_for(user) if user else {})},
            f"Saved, marker-{user}" if user else "Who?",
        )

    def _page(self, asked):
        if not asked.path[-1].isdigit() or not (user := self._user(asked)):
            return 401, {"Cache-Control": "no-store"}, "Sign in"
        number, caching = asked.path[-1], CACHING[int(asked.path[-1])]
        if "If-None-Match" in asked.headers:
            return 304, caching, ""
        if asked.path.startswith("/photo"):
            return 200, {"Content-Type": "image/x-test", **caching}, f"A photo of marker-{user}. " * 9
        renewal = self._cookie_for(user) if number == "2" else {}
        text = f"<title>For marker-{user}</title><img src=/photo/{number}>{'Words in common. ' * 30}"
        return 200, {**HTML, **caching, **renewal}, text


def test_no_marker_reaches_another_sign_in_person_or_device(world, origin):
    ssi, choices, office = world.ssi(), random.Random(SEED), Office(origin)
    devices = [world.csi(ssi), world.csi(ssi)]
    people = {name: add_person(devices[at], name) for at, name in ((0, "ann"), (0, "bo"), (1, "cy"))}
    windows = {f"{name}{number}": Window(client) for name, client in people.items() for number in (1, 2)}
    signed_in, seen, offline = set(), [], set()

    def check(reply, *allowed):
        found = set(MARKER.findall(f"{reply.body} {reply.headers}"))
        assert found <= set(allowed), f"{found} reached {allowed}"
        seen.extend(found)

    for step in range(STEPS):
        user, roll = choices.choice(sorted(windows)), choices.random()
        window, device = windows[user], devices[user.startswith("cy")]
        own = [user] if user in signed_in else []
        page = origin.url(f"/page/{choices.randrange(len(CACHING))}")
        if step in (STEPS // 3, 2 * STEPS // 3):
            device.kill()
            device.start()
        elif roll < 0.04:
            (device.reconnect if device in offline else device.cut)()
            offline ^= {device}
        elif not own and device not in offline and roll < 0.6:
            check(reply := window.submit(origin.url("/login"), f"user={user}&password=x".encode()), user)
            signed_in |= {user} if reply.status == 303 else set()
        elif roll < 0.08 and device not in offline:
            signed_in -= {user} if window.navigate(origin.url("/logout")).status == 200 else set()
        elif roll < 0.10:
            window.restart()
            signed_in.discard(user)
        elif roll < 0.2 and own:
            check(window.submit(origin.url("/save"), f"by={user}&step={step}".encode()), user)
        elif roll < 0.3:
            path = choices.choice(["/HTEP/", "/cache/", "/search/?q=common", "/meter/"])
            check(window.client.navigate(OWN + path), f"{user[:-1]}1", f"{user[:-1]}2")
        elif roll < 0.5:
            check(
                window.fetch(page.replace("/page/", "/photo/"), {"Accept": "image/*", "Referer": page}), *own
            )
        else:
            check(window.navigate(page), *own)

    for device in devices:
        device.reconnect()
    wait_until(lambda: len(office.saved) > 10, "forms to arrive")
    assert [(by, user) for by, user in office.saved if by != user] == []
    assert set(seen) == set(windows) and len(seen) > STEPS / 4
