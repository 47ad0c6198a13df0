"""The benchmark's command line."""

import json
import os
import platform
import shutil
import signal
import subprocess
import sys
import tempfile
from dataclasses import asdict
from datetime import date
from pathlib import Path
from typing import Any

import click

from bench import report
from bench.chart import chart
from bench.contenders import CONTENDERS
from bench.link.profiles import LOCAL, PROFILES
from bench.machine import Failed
from bench.origins import BROTLI_MODULE
from bench.recordings import files_in
from bench.rig import Options, Trial
from bench.trials import Outcome, Runner
from bench.workload import Workload
from bench.workloads import WORKLOADS

NEEDS = {
    "ip": "iproute2",
    "chromium": "chromium",
    "certutil": "libnss3-tools",
    "nginx": "nginx-light",
    BROTLI_MODULE: "libnginx-mod-http-brotli-filter",
}
FILE = click.Path(dir_okay=False, writable=True, path_type=Path)
FOLDER = click.Path(file_okay=False, resolve_path=True, path_type=Path)


@click.command(epilog=f"Workloads: {', '.join(WORKLOADS)}.")
@click.argument("names", nargs=-1, type=click.Choice(list(WORKLOADS)), metavar="[WORKLOAD]...")
@click.option("--only", multiple=True, type=click.Choice(list(CONTENDERS)), help="Run only this contender.")
@click.option("--link", "links", multiple=True, type=click.Choice(list(PROFILES)), help="Use this link.")
@click.option(
    "--corpus", type=FOLDER, help="Use DIR/revisions/*/, DIR/photos, and the WARC files in DIR or DIR/sites."
)
@click.option("--idle-s", type=click.FloatRange(min=1), default=3600, help="How long `idle` waits.")
@click.option("--json", "json_file", type=FILE, help="Save every measure and row here.")
@click.option("--chart", "chart_file", type=FILE, help="Draw the headline ratios here, as SVG.")
@click.option("--from-json", type=FILE, help="Run nothing; report what an earlier --json saved.")
@click.option("--logs", type=FOLDER, help="Keep the logs of every trial's processes here.")
def main(
    names: tuple[str, ...],
    only: tuple[str, ...],
    links: tuple[str, ...],
    corpus: Path | None,
    idle_s: float,
    json_file: Path | None,
    chart_file: Path | None,
    from_json: Path | None,
    logs: Path | None,
) -> None:
    """Measure artour against its baselines with Chromium, across an emulated link. Needs root, on Linux.

    With no WORKLOAD it runs all but `busy-balancer`, `crew`, `first-visits`, `idle`, `large-view`, `load-limit`,
    `load-one-ssi`, `load-two-ssis` and `packages`, and --link picks among their usual links. A named workload runs on
    any link. --only and --link can be repeated.
    """
    _check_paths(corpus, from_json, json_file, chart_file)
    if from_json:
        results = json.loads(from_json.read_text())
    else:
        trials = _plan(names, only, links)
        _check_machine(trials)
        results = _results(_run(trials, corpus, idle_s, logs))
    click.echo(report.table([report.Row(**row) for row in results["rows"]]))
    if json_file:
        json_file.write_text(json.dumps(results, indent=1) + "\n")
    if chart_file:
        chart_file.write_text(chart(results), encoding="utf-8")
    if any(each["failure"] and each["trial"]["contender"] == "artour" for each in results["outcomes"]):
        sys.exit(1)


def _plan(names: tuple[str, ...], only: tuple[str, ...], links: tuple[str, ...]) -> list[Trial]:
    def links_of(workload: Workload) -> tuple[str, ...]:
        if names and links and LOCAL not in workload.links:
            return links
        return tuple(link for link in workload.links if names or not links or link in links)

    trials = [
        Trial(workload.name, link, contender)
        for workload in WORKLOADS.values()
        if (workload.name in names if names else workload.by_default)
        for link in links_of(workload)
        for contender in workload.contenders
        if not only or contender in only
    ]
    if not trials:
        raise click.UsageError("None of those workloads is run by that contender.")
    return trials


def _check_paths(corpus: Path | None, source: Path | None, *outputs: Path | None) -> None:
    """A slip must show now, not when a long run is over."""
    if (
        corpus
        and not any((corpus / part).is_dir() for part in ("revisions", "photos"))
        and not files_in(corpus)
    ):
        raise click.ClickException(f"{corpus} has no folder named revisions or photos, and no WARC file.")
    for path in [source, *(output.parent for output in outputs if output)]:
        if path and not path.exists():
            raise click.ClickException(f"{path} does not exist.")


def _check_machine(trials: list[Trial]) -> None:
    if platform.system() != "Linux" or os.geteuid() != 0:
        raise click.ClickException("The benchmark makes network namespaces, so it needs root, on Linux.")
    needs = dict(NEEDS)
    for trial in trials:
        needs |= WORKLOADS[trial.workload].needs
        if trial.contender == "ziproxy":
            needs["ziproxy"] = "ziproxy"
    missing = [need for need in needs if not (shutil.which(need) or Path(need).exists())]
    if missing:
        packages = " ".join(sorted({needs[need] for need in missing}))
        raise click.ClickException(f"Missing {', '.join(missing)}: apt-get install {packages}")


def _run(trials: list[Trial], corpus: Path | None, idle_s: float, logs: Path | None) -> list[Outcome]:
    with tempfile.TemporaryDirectory(prefix="artour-") as prepared:
        options = Options(corpus, idle_s, Path(prepared))
        # Workloads that share their material share its preparation too.
        for prepare, name in {WORKLOADS[trial.workload].prepare: trial.workload for trial in trials}.items():
            if prepare:
                try:
                    prepare(options)
                except Failed as error:
                    raise click.ClickException(f"Could not prepare {name}: {error}") from error
        runner = Runner(options, logs)
        for number in signal.SIGINT, signal.SIGTERM, signal.SIGHUP:
            signal.signal(number, lambda *_: runner.stopping.set())
        outcomes = runner.run(trials)
    if runner.stopping.is_set():
        raise click.Abort
    return outcomes


def _results(outcomes: list[Outcome]) -> dict[str, Any]:
    chromium = subprocess.run(["chromium", "--version"], capture_output=True, text=True)
    return {
        "date": date.today().isoformat(),
        "machine": {
            "processor": platform.machine(),
            "cores": os.cpu_count(),
            "congestion_control": Path("/proc/sys/net/ipv4/tcp_congestion_control").read_text().strip(),
            "browser": chromium.stdout.strip(),
        },
        "rows": [asdict(row) for row in report.rows(outcomes)],
        "outcomes": [asdict(outcome) for outcome in outcomes],
    }


if __name__ == "__main__":
    main(prog_name="./run bench")
