"""`./run` on a small project with this one's build system, which installs in seconds."""

import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import tomlkit

from tests.support.processes import ROOT

pytestmark = pytest.mark.long

NO_NETWORK = ("unshare", "--map-current-user", "--net")
MAIN = "import click, importlib.metadata as m; print(m.version('artour'), __file__)"


def describe(folder, version, *dependencies):
    settings = {
        "build-system": tomllib.loads((ROOT / "pyproject.toml").read_text())["build-system"],
        "project": {"name": "artour", "version": version, "dependencies": dependencies},
        "tool": {"hatch": {"build": {"targets": {"wheel": {"packages": ["artour"]}}}}},
    }
    (folder / "pyproject.toml").write_text(tomlkit.dumps(settings))


def run(folder, *prefix):
    path = f"{Path(sys.executable).resolve().parent}:{os.defpath}"
    variables = {**os.environ, "PATH": path, "PIP_RETRIES": "0", "PIP_NO_CACHE_DIR": "1", "PYTHONPATH": ""}
    return subprocess.run([*prefix, folder / "run"], env=variables, capture_output=True, text=True)


def test_what_ran_in_port_runs_at_sea(tmp_path):
    if subprocess.call([*NO_NETWORK, "true"]):
        pytest.skip("This system lets no user make a network namespace.")
    port, sea = tmp_path / "in port", tmp_path / "at sea"
    for folder in "artour", "tools":
        (port / folder).mkdir(parents=True)
    for file in "run", "tools/run.py":
        shutil.copy(ROOT / file, port / file)
    (port / "artour/__main__.py").write_text(MAIN)
    describe(port, "1.0", "click>=8")
    assert run(port).stdout == f"1.0 {port}/artour/__main__.py\n"

    port.rename(sea)
    describe(sea, "2.0", "click>=8.1")
    # A Python that was fetched into the checkout has moved with it, and the link to it leads nowhere.
    (sea / ".venv/bin/python").unlink()
    (sea / ".venv/bin/python").symlink_to(port / ".python/bin/python3")
    started = f"2.0 {sea}/artour/__main__.py\n"
    assert run(sea, *NO_NETWORK).stdout == started

    describe(sea, "3.0", "click", "segno")
    refused = run(sea, *NO_NETWORK)
    assert refused.returncode == 1 and "go back to the version that ran before" in refused.stderr
    describe(sea, "2.0", "click>=8.1")
    again = run(sea, *NO_NETWORK)
    assert (again.stdout, again.stderr) == (started, "")
