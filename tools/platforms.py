"""The platforms that bundles are made for. `python -m tools.platforms` checks the project against each."""

import os
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
PYTHON_VERSION = "3.13"
_GLIBC, _MACOS = "2.28", "13.0"


@dataclass(frozen=True)
class Platform:
    system: str
    """As in `sys.platform`."""
    conda_subdir: str
    uv_target: str

    @property
    def oldest_system(self) -> dict[str, str]:
        """As conda's virtual packages."""
        return {
            "linux": {"__unix": "0", "__linux": "4.18", "__glibc": _GLIBC},
            "darwin": {"__unix": "0", "__osx": _MACOS},
            "win32": {"__win": "10"},
        }[self.system]

    def uv_pip(self, verb: str, *words: str | Path) -> None:
        """Runs uv for this platform, with wheels alone: a source archive would be built for the wrong machine."""
        target = "--python-platform", self.uv_target, "--python-version", PYTHON_VERSION
        subprocess.run(
            [sys.executable, "-m", "uv", "pip", verb, "-q", "--only-binary", ":all:", *target, *words],
            env={**os.environ, "MACOSX_DEPLOYMENT_TARGET": _MACOS, "UV_PYTHON": sys.executable},
            stdout=subprocess.DEVNULL,
            check=True,
        )


_MANYLINUX = f"manylinux_{_GLIBC.replace('.', '_')}"
PLATFORMS = {
    "linux-x64": Platform("linux", "linux-64", f"x86_64-{_MANYLINUX}"),
    "linux-arm64": Platform("linux", "linux-aarch64", f"aarch64-{_MANYLINUX}"),
    "windows-x64": Platform("win32", "win-64", "x86_64-pc-windows-msvc"),
    "macos-arm64": Platform("darwin", "osx-arm64", "aarch64-apple-darwin"),
}


def check() -> None:
    for name, platform in PLATFORMS.items():
        platform.uv_pip("compile", ROOT / "pyproject.toml")
        print(f"Every dependency has a wheel for {name}.", flush=True)
    for system in sorted({platform.system for platform in PLATFORMS.values()} - {sys.platform}):
        print(f"mypy for {system}:", end=" ", flush=True)
        options = "--platform", system, "--cache-dir", f".mypy_cache/{system}"
        subprocess.run([sys.executable, "-m", "mypy", *options], cwd=ROOT, check=True)


if __name__ == "__main__":
    check()
