"""Programs and files from outside the project that some tests need."""

import os
import shutil
import socket
import subprocess
from pathlib import Path

import pytest

ALL_APPLICATIONS = bool(os.environ.get("ARTOUR_APPLICATIONS"))
"""Asks for the tests on real applications that would make the usual run too long."""
with_all_applications = pytest.mark.skipif(not ALL_APPLICATIONS, reason="ARTOUR_APPLICATIONS is not set")


def need(program_or_path, package):
    """Its path. Without it a test skips and names the Debian package, but in CI it fails."""
    found = shutil.which(program_or_path) or (Path(program_or_path).exists() and program_or_path)
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            f"{program_or_path} is missing: apt-get install {package}"
        )
    return found


def free_port():
    """Left in TIME_WAIT, so that for a minute the system gives it to nobody who does not ask for it by number."""
    with socket.create_server(("127.0.0.1", 0)) as probe, socket.create_connection(probe.getsockname()):
        probe.accept()[0].close()
        return probe.getsockname()[1]


def npm_package(cache, name, version):
    """Fetches it into pytest's cache, once, and returns its folder."""
    folder = cache.mkdir(f"{name}-{version}")
    if not (folder / "installed").exists():
        flags = "--no-package-lock", "--no-save", "--no-audit", "--no-fund", "--ignore-scripts"
        subprocess.run(
            [need("npm", "npm"), "install", *flags, "--prefix", folder, f"{name}@{version}"], check=True
        )
        (folder / "installed").touch()
    return folder / "node_modules" / name
