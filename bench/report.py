"""Turns the outcomes of trials into judged rows, and those into a table."""

from collections.abc import Sequence
from dataclasses import dataclass

from bench.contenders import CONTENDERS
from bench.trials import Outcome
from bench.workload import Figure
from bench.workloads import WORKLOADS

UNUSED_PUSHES = Figure("unused_percent", "Pushed bytes never used", "%", bar=5, goal=1, baselines=())
CONNECTION = Figure("connection_bytes", "Connecting the pair, before the clock", "bytes", baselines=())

Results = dict[str, Outcome]  # By contender.


@dataclass(frozen=True)
class Row:
    title: str
    link: str
    unit: str
    values: dict[str, float | None]  # By contender; None where its trial failed.
    ratio: float | None  # How many times better than the best baseline artour is.
    relative: bool  # The bar and the goal are for the ratio, not for artour's value.
    bar: float | None
    goal: float | None
    bar_met: bool | None
    goal_met: bool | None


def rows(outcomes: Sequence[Outcome]) -> list[Row]:
    found = []
    for workload in WORKLOADS.values():
        by_link: dict[str, Results] = {}
        for outcome in outcomes:
            if outcome.trial.workload == workload.name:
                by_link.setdefault(outcome.trial.link, {})[outcome.trial.contender] = outcome
        for link, results in by_link.items():
            figures = [figure for figure in workload.figures if figure.link in (None, link)]
            judged = link in workload.links
            found += [_row(each, link, _values(each, results), results, judged) for each in figures]
    return [row for row in found if row.values] + _overall_rows(outcomes)


def _values(figure: Figure, results: Results) -> dict[str, float | None]:
    return {
        name: outcome.measures.get(figure.measure)
        for name, outcome in results.items()
        if outcome.failure or figure.measure in outcome.measures
    }


def _row(figure: Figure, link: str, values: dict[str, float | None], results: Results, judged: bool) -> Row:
    """A bar holds only on the links that it was set for."""
    bar, goal = (figure.bar, figure.goal) if judged else (None, None)
    met = [_meets(figure, values, target) for target in (bar, goal)]
    if condition := figure.provided:
        holds = _meets(condition, _values(condition, results), condition.bar)
        met = [each and holds for each in met]
    ratio = _ratio(figure, values)
    return Row(figure.title, link, figure.unit, values, ratio, bool(figure.baselines), bar, goal, *met)


def _ratio(figure: Figure, values: dict[str, float | None]) -> float | None:
    own = values.get("artour")
    baselines = [value for baseline in figure.baselines if (value := values.get(baseline))]
    if not own or not baselines:
        return None
    return own / max(baselines) if figure.more_is_better else min(baselines) / own


def _meets(figure: Figure, values: dict[str, float | None], target: float | None) -> bool | None:
    """None when there is nothing to judge by, as when a baseline was left out of the run."""
    if target is None or "artour" not in values:
        return None
    if (own := values["artour"]) is None:
        return False
    if not figure.baselines:
        return own >= target if figure.more_is_better else own <= target
    ratio = _ratio(figure, values)
    return None if ratio is None or not values.keys() >= set(figure.baselines) else ratio >= target


def _overall_rows(outcomes: Sequence[Outcome]) -> list[Row]:
    own = [outcome for outcome in outcomes if outcome.trial.contender == "artour"]
    found = []
    if pushed_bytes := sum(outcome.measures.get("pushed_bytes", 0) for outcome in own):
        unused_bytes = sum(outcome.measures.get("pushed_unused_bytes", 0) for outcome in own)
        found.append(_row(UNUSED_PUSHES, "all", {"artour": 100 * unused_bytes / pushed_bytes}, {}, True))
    connections = {each.trial.link: size for each in own if (size := each.measures.get(CONNECTION.measure))}
    return found + [_row(CONNECTION, link, {"artour": size}, {}, True) for link, size in connections.items()]


def table(judged: Sequence[Row]) -> str:
    lines = [["", "link", *CONTENDERS, "ratio", "bar", "goal"], *map(_cells, judged)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    aligners = [str.ljust, str.ljust, *[str.rjust] * (len(CONTENDERS) + 1), str.ljust, str.ljust]
    return "\n".join(
        "  ".join(
            align(cell, width) for align, cell, width in zip(aligners, line, widths, strict=True)
        ).rstrip()
        for line in lines
    )


def _cells(row: Row) -> list[str]:
    values = [_amount(row.values[name], row.unit) if name in row.values else "" for name in CONTENDERS]
    ratio = "" if row.ratio is None else f"{row.ratio:.2f}x"
    targets = _target(row, row.bar, row.bar_met), _target(row, row.goal, row.goal_met)
    return [row.title, row.link, *values, ratio, *targets]


def _target(row: Row, target: float | None, met: bool | None) -> str:
    if target is None:
        return ""
    amount = f"{target:.3g}x" if row.relative else _amount(target, row.unit)
    return amount + {True: " met", False: " MISSED", None: ""}[met]


def _amount(value: float | None, unit: str) -> str:
    if value is None:
        return "failed"
    if unit == "bytes":
        return f"{value / 1000:,.1f} kB"
    number = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return number + unit if unit in ("", "x", "%") else f"{number} {unit}"
