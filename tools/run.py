"""What `./run` and `run.cmd` do once they have found a Python. It imports only the standard library.

`test`, `lint`, `bench` and `bundle` are for developers. Other words go to the artour command.

The environment holds the project's build backend too. So after a move or a change of version the project is installed
again from what is there, and the network is needed only for a dependency that is missing.
"""

import os
import signal
import sys
import zlib
from pathlib import Path
from typing import NoReturn

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / ("Scripts/python.exe" if sys.platform == "win32" else "bin/python")
_STAMP = VENV / "installed"
# Each is run as a module, since a script in an environment that has moved names a Python that has gone.
_LINTERS = (
    ("-m", "ruff", "check"),
    ("-m", "ruff", "format", "--check"),
    ("-m", "mypy"),
    ("-c", "from importlinter.cli import lint_imports_command; lint_imports_command()"),
)


def main(words: list[str]) -> None:
    if Path(sys.prefix).resolve() != VENV.resolve():
        _make_environment()
        _become(PYTHON, "-P", __file__, *words)
    match words:
        case ["test", *rest]:
            _install("test")
            os.chdir(ROOT)
            _become(PYTHON, "-m", "pytest", *(rest or ["-n", "3", "--dist", "loadfile"]))
        case ["lint"]:
            _install("test")
            sys.exit(not all(_succeeds(PYTHON, *linter) for linter in _LINTERS))
        case ["bench" | "bundle" as extra, *rest]:
            _install(extra)
            os.environ["PYTHONPATH"] = str(ROOT)
            _become(PYTHON, "-P", "-m", "bench" if extra == "bench" else "tools.bundle", *rest)
        case _:
            _install()
            _become(PYTHON, "-P", "-m", "artour", *words)


def _make_environment() -> None:
    """Makes it, or ties it to this Python if its own has gone or moved. Its packages stay if they suit."""
    import re
    import venv

    settings = VENV / "pyvenv.cfg"
    made_for = re.findall(
        rb"(?m)^version\w* = (\d+)\.(\d+)", settings.read_bytes() if settings.exists() else b""
    )
    suits = bool(made_for) and tuple(map(int, made_for[0])) == sys.version_info[:2]
    for stale in PYTHON.parent.glob("python*"):
        stale.unlink()
    venv.create(VENV, clear=not suits, symlinks=sys.platform != "win32", with_pip=True)


def _install(*extras: str) -> None:
    """Installs the project with these extras, unless that was done for this pyproject.toml in this folder."""
    state = str(zlib.crc32(os.fsencode(ROOT) + (ROOT / "pyproject.toml").read_bytes()))
    stamp = _STAMP.read_text().split() if _STAMP.exists() else []
    done = set(stamp[1:]) if stamp[:1] == [state] else None
    if done is not None and done.issuperset(extras):
        return
    import tomllib

    print(f"Installing what artour needs into {VENV}", file=sys.stderr)
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    # Hatchling asks for `editables` only once it is building.
    backend = [*settings["build-system"]["requires"], "editables"]
    project = "-e", f"{ROOT}[{','.join(extras)}]" if extras else ROOT
    pip = PYTHON, "-m", "pip", "install", "-q", "--disable-pip-version-check"
    is_on_board = _succeeds(*pip, "--no-index", "--no-build-isolation", *project, quietly=True)
    if not is_on_board and not _succeeds(*_fetcher(pip), *backend, *project):
        sys.exit(
            "artour: This version needs packages that are not installed, and they could not be fetched. "
            "With no network, go back to the version that ran before, or use a bundle."
        )
    # Without bytecode, which Python may be told not to write, commands take much longer to start.
    _succeeds(
        PYTHON, "-m", "compileall", "-q", *settings["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    )
    _STAMP.write_text(" ".join([state, *(done or ()), *extras]))


def _fetcher(pip: tuple[str | Path, ...]) -> tuple[str | Path, ...]:
    import shutil

    return ("uv", "pip", "install", "-q", "--compile-bytecode", "-p", PYTHON) if shutil.which("uv") else pip


def _succeeds(*command: str | Path, quietly: bool = False) -> bool:
    import subprocess

    output = subprocess.DEVNULL if quietly else sys.stderr
    return subprocess.call(command, cwd=ROOT, stdout=output, stderr=output) == 0


def _become(*command: str | Path) -> NoReturn:
    if sys.platform != "win32":
        os.execv(command[0], command)
    import subprocess

    # Windows cannot replace a process. Ctrl-C reaches the child as well, which decides when to stop.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    sys.exit(subprocess.call(command))


if __name__ == "__main__":
    main(sys.argv[1:])
