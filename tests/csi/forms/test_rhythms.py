"""Heartbeats that only their timing gives away."""

from itertools import accumulate
from unittest.mock import Mock

import pytest

from csi.answers.scripts import Rhythms
from tests.artour_core.browsing.test_calls import NOW, call


@pytest.mark.parametrize(
    ("gaps_s", "is_heartbeat"),
    [([15, 15.2, 15.1], True), ([15, 15], False), ([0.6, 0.6, 0.6], False), ([2, 2.15, 2.05], False)],
)
def test_a_timer_is_told_from_somebody_who_keeps_pressing_a_button(gaps_s, is_heartbeat):
    rhythms = Rhythms(Mock(state=lambda name, kind, default: default))
    verdicts = [rhythms.is_heartbeat(call("/tick", now=at)) for at in accumulate(gaps_s, initial=NOW)]
    assert verdicts == [False] * len(gaps_s) + [is_heartbeat]
