"""Programs and files from outside the project that some tests need."""

import os
import shutil
import socket
from pathlib import Path

import pytest


def need(program_or_path, package):
    """Its path. Without it a test skips and names the Debian package, but in CI it fails."""
    found = shutil.which(program_or_path) or (Path(program_or_path).exists() and program_or_path)
    if not found:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(
            f"{program_or_path} is missing: apt-get install {package}"
        )
    return found


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]
