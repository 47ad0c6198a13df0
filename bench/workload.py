"""How a workload describes itself: what it does, where it runs, and how its figures are judged."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from bench.contenders import BASELINES
from bench.rig import Options, Rig


@dataclass(frozen=True)
class Figure:
    """A row of the table. It is left out when no contender recorded its measure."""

    measure: str
    title: str
    unit: str
    # With `baselines`, these are how many times better than the best of them artour must be.
    # With none, they are limits on its own figure.
    bar: float | None = None
    goal: float | None = None
    baselines: tuple[str, ...] = BASELINES
    more_is_better: bool = False
    link: str | None = None  # The only link that this row is for.
    provided: "Figure | None" = None  # This row misses its bar whenever that one does.


@dataclass(frozen=True)
class Workload:
    name: str
    run: Callable[[Rig], None]  # Leaves its results in `rig.measures`.
    figures: tuple[Figure, ...]
    links: tuple[str, ...] = ("geo",)
    contenders: tuple[str, ...] = (*BASELINES, "artour")
    timed: bool = False  # Time is judged, so each trial has the machine to itself.
    by_default: bool = True
    needs: Mapping[str, str] = field(default_factory=dict)  # Programs or paths, with their Debian packages.
    prepare: Callable[[Options], None] | None = None  # Runs once before all trials, outside their namespaces.
