"""The profile follows the network. Here a network is one of loopback's addresses, from which the relay connects."""

import datetime

import pytest

from csi.link.budget import period_start
from csi.link.networks import Network
from csi.profiles import Profile
from tests.support.costs import FILE, noise
from tests.support.processes import wait_until

PORT, SEA, CAFE = "127.0.1.1", "127.0.2.1", "127.0.3.1"


def move(csi, address):
    """Returns the profile that is then in use."""
    csi.cut()
    csi.link.source_address = address
    csi.reconnect()
    return csi.call("meter.report")["profile"]


def test_an_unknown_network_counts_as_metered_once_a_metered_profile_has_been_used(world, ssi, origin):
    csi = world.csi(ssi)
    assert move(csi, CAFE) == "unmetered"
    csi.call("profiles.set", name="satellite", values={"budget_mb": 0.1, "ask_above_mb": 0})
    csi.call("profiles.use", name="satellite")
    csi.call("profiles.set", name="harbour", values={"metered": False, "networks": "127.0.1.0/24"})
    assert move(csi, PORT) == "harbour"

    csi.link.bytes_per_s = 200_000
    csi.call("queue.add", urls=[origin.serve("/chart", noise(3_000_000), FILE)])
    wait_until(lambda: csi.entries()[0]["progress_bytes"])
    csi.cut()
    csi.link.source_address, csi.link.bytes_per_s, before = SEA, None, csi.link.total_bytes
    csi.link.restore()
    csi.call("link.try_now")
    wait_until(lambda: "Nothing crosses" in csi.call("link.status")["warning"])
    assert csi.link.total_bytes - before < 164_000
    report = csi.call("meter.report")
    assert (report["profile"], report["is_network_unknown"]) == ("satellite", True)
    wait_until(lambda: 'profile = "satellite"' in (csi.data / "settings.toml").read_text())

    csi.call("profiles.use", name="unmetered")
    csi.wait_for_states("done")
    csi.call("profiles.set", name="satellite", values={"budget_mb": 5})
    csi.stop()
    csi.start()
    assert [move(csi, each) for each in (PORT, SEA, "127.0.4.1")] == ["harbour", "unmetered", "satellite"]
    assert "This network is new" in csi.call("link.status")["warning"]


def test_what_crossed_in_port_is_not_priced_as_if_at_sea(csi, origin):
    csi.call("profiles.set", name="satellite", values={"price_per_mb": 6.5, "networks": "127.0.2.0/24"})
    csi.fetch(origin.serve("/chart", noise(1_000_000), FILE))
    csi.link.source_address = SEA
    csi.link.break_connections()
    wait_until(lambda: csi.fetch(origin.serve("/page", "page")).status == 200)
    report = csi.call("meter.report")
    assert report["profile"] == "satellite" and report["total"]["spent_bytes"] > 1_000_000
    assert report["budget"]["spent_bytes"] < 20_000 and report["total"]["spent_money"] < 0.13


@pytest.mark.parametrize(
    ("pattern", "seen", "is_in"),
    [
        ("192.168.1.0/24", "203.0.113.9", True),
        ("203.0.113.0/24", "203.0.113.9", True),
        ("2001:db8::/32", "203.0.113.9", False),
        ("192.168.1.0/24 via 203.0.113.0/24", "203.0.113.9", True),
        ("192.168.1.0/24 via 203.0.113.0/24", "198.51.100.9", False),
        ("192.168.1.0/24 via 203.0.113.0/24", "", False),
        ("192.168.1.0/24 via 203.0.113.0/24", None, True),
    ],
)
def test_a_network_is_named_by_either_address_or_by_both(pattern, seen, is_in):
    assert Network("192.168.1.7", seen, "192.0.2.1").is_in(pattern) == is_in


@pytest.mark.parametrize(
    ("day", "today", "start"),
    [
        (1, "2027-03-01", "2027-03-01"),
        (15, "2027-01-14", "2026-12-15"),
        (15, "2027-01-15", "2027-01-15"),
        (31, "2027-02-28", "2027-02-28"),
        (31, "2027-03-30", "2027-02-28"),
    ],
)
def test_a_months_period_starts_on_the_day_of_the_bill(day, today, start):
    assert str(period_start(Profile(budget_start_day=day), datetime.date.fromisoformat(today))) == start
