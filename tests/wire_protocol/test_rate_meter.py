import pytest

from wire_protocol.pace import RateMeter


@pytest.mark.parametrize(("bytes_per_s", "rtt_s"), [(300, 1.5), (30_000, 0.02), (2_000_000, 0.6)])
def test_the_rate_is_found_whatever_the_round_trip_suggested_and_pauses_do_not_count(bytes_per_s, rtt_s):
    meter, now = RateMeter(rtt_s), 0
    for _ in range(20):
        now += 60
        for left in reversed(range(200)):
            now += 1400 / bytes_per_s
            meter.observe(now, 1400, more_follows=left > 0)
    assert meter.bytes_per_s == pytest.approx(bytes_per_s, rel=0.05)
