from types import SimpleNamespace

import pytest

from csi.link import unattended
from tests.support.processes import NAVIGATION
from wire_protocol.http import Headers
from wire_protocol.messages import Fetch

RELOAD = {**NAVIGATION, "Cache-Control": "max-age=0"}


@pytest.mark.parametrize(
    ("method", "fields", "is_shown"),
    [
        ("POST", {"Sec-Fetch-Mode": "cors"}, True),
        ("GET", {"Sec-Fetch-Mode": "cors"}, True),
        ("GET", RELOAD, True),
        ("GET", {**RELOAD, "Sec-Fetch-User": "?1"}, False),
        ("POST", RELOAD, False),
        ("GET", NAVIGATION, False),
    ],
    ids=["heartbeat", "poll", "page that reloads itself", "reload by hand", "form", "link"],
)
def test_what_a_tab_asks_each_minute_by_itself_is_shown(monkeypatch, method, fields, is_shown):
    clock, counter = SimpleNamespace(now=6000), unattended.Unattended()
    monkeypatch.setattr(unattended, "time", SimpleNamespace(monotonic=lambda: clock.now))
    opening = Fetch(method, "https://site.test/", Headers(fields.items()))
    for _ in range(5):
        counter.count(SimpleNamespace(opening=opening, context="site.test "), "", "site.test", 100)
        counter.count(SimpleNamespace(opening=None), "", "", 300)
        counter.count_link(2400)
        clock.now += 60
    assert counter.by_site("") == [("site.test", 600)] * is_shown
