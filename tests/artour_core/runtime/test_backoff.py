from artour_core.runtime.backoff import Backoff


def test_delays_grow_to_the_longest_and_stay_there():
    backoff = Backoff(first_s=2, longest_s=60, factor=3)
    assert [backoff.delay_s(failures) for failures in (0, 1, 2, 3, 4, 10**6)] == [2, 6, 18, 54, 60, 60]


def test_a_first_delay_beyond_the_longest_is_cut():
    assert Backoff(first_s=500, longest_s=60).delay_s(3) == 60


def test_a_delay_that_cannot_grow_stays_as_it_is():
    assert Backoff(first_s=0, longest_s=60).delay_s(3) == Backoff(first_s=5, longest_s=0).delay_s(3) == 0
    assert Backoff(first_s=5, longest_s=60, factor=1).delay_s(3) == 5
