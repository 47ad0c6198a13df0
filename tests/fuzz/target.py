"""A target takes any bytes. It may refuse them in the way that its parser promises; any other exception is a fault."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

CASES = Path(__file__).parent / "cases"
"""Inputs that once failed, each named for its target, a hyphen and its cause."""


class Target(NamedTuple):
    run: Callable[[bytes], None]
    seeds: list[bytes]


TARGETS: dict[str, Target] = {}


def target(*seeds):
    def register(run):
        cases = [path.read_bytes() for path in sorted(CASES.glob(f"{run.__name__}-*"))]
        given = [seed.encode() if isinstance(seed, str) else seed for seed in seeds]
        TARGETS[run.__name__] = Target(run, given + cases)
        return run

    return register
