"""Runs each trial in a process of its own, inside namespaces that are removed whatever becomes of it."""

import pickle
import shutil
import subprocess
import sys
import tempfile
import threading
import time
import traceback
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

from bench.link.network import network
from bench.link.profiles import LOCAL, PROFILES
from bench.rig import Options, Rig, Trial
from bench.workloads import WORKLOADS

SIDE_BY_SIDE = 12


@dataclass(frozen=True)
class Outcome:
    trial: Trial
    measures: dict[str, float] = field(default_factory=dict)
    failure: str | None = None


class Runner:
    def __init__(self, options: Options, logs: Path | None) -> None:
        self._options = options
        self._logs = logs
        self.stopping = threading.Event()

    def run(self, trials: list[Trial]) -> list[Outcome]:
        """The outcomes of the trials that ended before `stopping` was set."""
        outcomes: list[Outcome] = []
        for timed, width in (False, SIDE_BY_SIDE), (True, 1):
            batch = [trial for trial in trials if WORKLOADS[trial.workload].timed == timed]
            # Those on the slowest links take longest, so they start first.
            batch.sort(key=lambda trial: PROFILES[trial.link].down_kbit_s if trial.link != LOCAL else 0)
            with ThreadPoolExecutor(width) as pool:
                outcomes += filter(None, pool.map(self._run_one, batch))
        return sorted(outcomes, key=lambda outcome: trials.index(outcome.trial))

    def _run_one(self, trial: Trial) -> Outcome | None:
        if self.stopping.is_set():
            return None
        started_at = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="artour-") as name:
            outcome = self._run_in(Path(name), trial)
            if self._logs:
                _keep_logs(Path(name), self._logs / f"{trial.workload}-{trial.link}-{trial.contender}")
        if outcome:
            verdict = f"failed: {outcome.failure}" if outcome.failure else "done"
            took_s = time.monotonic() - started_at
            label = f"{trial.workload} on {trial.link}, {trial.contender}"
            print(f"{label} ({took_s:.0f} s): {verdict}", file=sys.stderr)
        return outcome

    def _run_in(self, folder: Path, trial: Trial) -> Outcome | None:
        with network(linked=trial.link != LOCAL) as net, (folder / "trial.log").open("w") as log:
            (folder / "order").write_bytes(pickle.dumps((trial, self._options, net)))
            entry = "from bench.trials import work; work()"
            command = net.laptop.command("env", f"TMPDIR={folder}", sys.executable, "-c", entry, folder)
            process = subprocess.Popen(command, stdout=log, stderr=log, start_new_session=True)
            while not (folder / "outcome").exists() and process.poll() is None:
                if self.stopping.wait(0.2):
                    break
        process.wait()
        if (folder / "outcome").exists():
            outcome: Outcome = pickle.loads((folder / "outcome").read_bytes())
            return outcome
        return None if self.stopping.is_set() else Outcome(trial, failure="its process died; see --logs")


def work() -> None:
    """The body of a trial's process."""
    folder = Path(sys.argv[1])
    trial, options, net = pickle.loads((folder / "order").read_bytes())
    try:
        WORKLOADS[trial.workload].run(rig := Rig(trial, options, net, folder))
        outcome = Outcome(trial, rig.measures)
    except Exception as error:
        traceback.print_exc()
        outcome = Outcome(trial, failure=str(error).partition("\n")[0] or repr(error))
    draft = folder / "draft"
    draft.write_bytes(pickle.dumps(outcome))
    draft.rename(folder / "outcome")


def _keep_logs(folder: Path, destination: Path) -> None:
    destination.mkdir(parents=True, exist_ok=True)
    for log in [*folder.glob("*.log"), *folder.glob("*/*.log")]:
        shutil.copy(log, destination / "-".join(log.relative_to(folder).parts))
