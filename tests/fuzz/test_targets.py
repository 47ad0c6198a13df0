import random

import pytest

from tests.fuzz.__main__ import load_targets
from tests.fuzz.target import CASES, TARGETS

load_targets()


@pytest.mark.parametrize("name", TARGETS)
def test_seeds_past_failures_and_damaged_copies_of_them_are_taken_or_refused(name):
    run, seeds = TARGETS[name]
    chance = random.Random(name)
    for seed in seeds:
        run(seed)
    for seed in chance.choices(seeds, k=40):
        at = chance.randrange(len(seed))
        run(seed[:at] + chance.randbytes(chance.randrange(3)) + seed[at + chance.randrange(3) :])


def test_every_case_has_a_target():
    assert {path.name.partition("-")[0] for path in CASES.iterdir()} <= TARGETS.keys()
