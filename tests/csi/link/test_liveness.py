from csi.link.liveness import KEEP_ALIVE_S, Liveness


def test_silence_counts_after_ten_seconds_or_four_round_trips_and_only_if_an_answer_is_owed():
    liveness = Liveness(0)
    assert not liveness.is_overdue(100, rtt_s=1)
    liveness.asked(100)
    assert not liveness.is_overdue(109, rtt_s=1) and liveness.is_overdue(111, rtt_s=1)
    assert not liveness.is_overdue(111, rtt_s=3) and liveness.is_overdue(113, rtt_s=3)


def test_100_kb_at_2400_bits_a_second_is_overdue_in_its_stall_alone():
    liveness, overdue, stall = Liveness(0), [], range(100, 170)
    liveness.asked(0)
    for now in range(100_000 // 300 + len(stall)):
        # A full packet takes five seconds.
        if now % 5 == 0 and now not in stall:
            liveness.heard(now, is_news=True)
        liveness.should_probe(now, 3, is_awaiting=True)
        overdue += [now] * liveness.is_overdue(now, 3)
    assert overdue == list(range(108, stall.stop))


def test_a_slow_origin_costs_few_probes_and_an_idle_link_fewer():
    for is_awaiting, most in (True, 14), (False, 600 // KEEP_ALIVE_S):
        liveness, probes = Liveness(0), 0
        for now in range(600):
            if liveness.should_probe(now, 1, is_awaiting=is_awaiting):
                probes += 1
                liveness.heard(now + 1, is_news=False)
            assert not liveness.is_overdue(now, 1)
        assert 0 < probes <= most
