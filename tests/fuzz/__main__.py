"""Fuzzes each named target, or all of them, with atheris. A failing input is written to tests/fuzz/cases.

Run it as `python -m tests.fuzz [TARGET...]`. Each target gets a minute of processor time, and the test suite runs
each case from then on, with no need for atheris.

It needs `pip install atheris`. Where that has no wheel, as on ARM, install Debian's `libclang-rt-dev` first and set
`LIBFUZZER_LIB` to its `libclang_rt.fuzzer_no_main-*.a`.
"""

import argparse
import importlib
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from tests.fuzz.target import CASES, TARGETS

PACKAGES = ["artour_core", "ssi", "wire_protocol"]


def load_targets():
    for module in "documents", "languages", "wire":
        importlib.import_module(f"tests.fuzz.{module}")


def fuzz(name, cpu_s, corpus):
    import atheris

    with atheris.instrument_imports(include=PACKAGES):
        load_targets()
    for number, seed in enumerate(TARGETS[name].seeds):
        (corpus / str(number)).write_bytes(seed)
    deadline_s = time.process_time() + cpu_s

    def run(data):
        if time.process_time() > deadline_s:
            # libFuzzer counts only the clock's time, and takes an ordinary exit for a crash.
            os._exit(0)
        TARGETS[name].run(data)

    flags = ["-timeout=60", "-max_len=4096", f"-artifact_prefix={CASES / name}-"]
    atheris.Setup([sys.argv[0], *flags, str(corpus)], run)
    atheris.Fuzz()


def main():
    parser = argparse.ArgumentParser("python -m tests.fuzz", description=__doc__)
    parser.add_argument("targets", nargs="*")
    parser.add_argument("--cpu-seconds", type=float, default=60)
    parser.add_argument(
        "--corpus", type=Path, help="runs one target in this process, keeping its inputs here"
    )
    options = parser.parse_args()
    if options.corpus:
        return fuzz(options.targets[0], options.cpu_seconds, options.corpus)
    load_targets()
    if unknown := set(options.targets) - TARGETS.keys():
        parser.error(f"there is no target {min(unknown)}. Choose from {', '.join(TARGETS)}")
    failures = 0
    for name in options.targets or TARGETS:
        # libFuzzer ends the process that it runs in.
        with tempfile.TemporaryDirectory() as corpus:
            words = [name, f"--cpu-seconds={options.cpu_seconds}", f"--corpus={corpus}"]
            done = subprocess.run(
                [sys.executable, "-m", "tests.fuzz", *words], capture_output=True, text=True, errors="replace"
            )
        failures += bool(done.returncode)
        progress = [line for line in done.stderr.splitlines() if line.startswith("#")]
        report = f"FAILED\n{done.stdout}{done.stderr[-1000:]}" if done.returncode else progress[-1]
        print(name, report, flush=True)
    return failures


if __name__ == "__main__":
    sys.exit(main())
