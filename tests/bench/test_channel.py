import random

import pytest

from bench.link.channel import Channel
from bench.link.profiles import PROFILES, Profile

PACKET = bytes(1000)


def channel(**weather):
    """10 kB a second with half a second each way, so a packet takes 0.1 s to transmit."""
    return Channel(Profile(80, 80, round_trip_s=1, **weather), kbit_s=80, seed=1)


def test_packets_arrive_at_the_links_rate_after_half_a_round_trip():
    link = channel()
    for _ in range(3):
        link.offer(PACKET, now=0)
    assert [len(link.arrivals(now)) for now in (0.59, 0.61, 0.69, 0.81)] == [0, 1, 0, 2]
    assert link.carried_bytes == 3000


def test_an_idle_link_saves_up_no_speed():
    link = channel()
    link.offer(PACKET, now=20)
    assert link.next_arrival_at() == pytest.approx(20.6)


def test_a_full_queue_drops_packets_without_counting_them():
    link = channel()
    for _ in range(100):
        link.offer(bytes(700), now=0)
    assert len(link.arrivals(now=100)) == 24_000 // 700
    assert link.carried_bytes == link.arrived_bytes


def test_a_packet_lost_on_the_way_is_still_counted():
    link = channel(loss=0.1)
    for now in range(1000):
        link.offer(PACKET, now)
    assert 870 < len(link.arrivals(now=2000)) < 930
    assert link.carried_bytes == 1_000_000


def test_blackouts_come_at_the_same_time_after_each_restart():
    link = channel(blackout_s=15)
    link.restart_weather(now=1000)
    for second in range(120):
        link.offer(bytes([second]), now=1000 + second)
    assert [packet[0] for packet in link.arrivals(now=2000)] == [*range(45), *range(60, 105)]


def test_a_cut_loses_everything_but_counts_only_what_was_transmitted():
    link = channel()
    for _ in range(10):
        link.offer(PACKET, now=0)
    link.cut(now=0.35)
    link.offer(b"after", now=0.35)
    assert link.arrivals(now=0.9) == [b"after"]
    assert link.carried_bytes == 3005


@pytest.mark.parametrize("name", PROFILES)
def test_no_link_reorders_packets_or_beats_its_rate(name):
    profile, chance = PROFILES[name], random.Random(name)
    link = Channel(profile, profile.down_kbit_s, seed=1)
    bytes_per_s, now, arrived = profile.down_kbit_s * 125, 0, []
    for number in range(2000):
        now += chance.expovariate(bytes_per_s / 400)
        link.offer(number.to_bytes(chance.randint(40, 1500)), now)
        arrived += map(int.from_bytes, link.arrivals(now))
        assert link.arrived_bytes <= bytes_per_s * now
    assert len(arrived) > 100 and arrived == sorted(arrived)
