"""Builds one archive that holds Python, artour and every dependency, for any platform from any other.

    artour/artour, artour/artour-browser     the launchers, which name one build
    artour/0.1.0-1a2b3c4d/                   that build

Each build has a folder of its own, named for its contents. So unpacking over an older bundle mixes no files, and
replaces none that a running artour has open. The launchers come last, so an unpacking that stops short changes nothing.

Python comes from conda-forge through rattler, and the newest wheels that `pyproject.toml` allows come through uv.
"""

import hashlib
import shutil
import subprocess
import sys
import tarfile
import tempfile
import zipfile
from collections.abc import Iterable
from pathlib import Path

import click
import rattler

from tools.interpreter import fetch_python, site_packages
from tools.platforms import PLATFORMS, PYTHON_VERSION, ROOT, Platform

_TEMPLATES = Path(__file__).with_name("launchers")
_LAUNCHERS = {
    "linux": {"artour-browser": "browser.sh", "artour": "artour.sh"},
    "darwin": {
        "artour-browser.command": "browser.sh",
        "artour.command": "artour.sh",
        "artour": "artour.sh",
    },
    "win32": {"artour-browser.cmd": "browser.cmd", "artour.cmd": "artour.cmd"},
}


def build(name: str, output: Path, *, source: Path = ROOT, is_quick: bool = False) -> Path:
    """Returns the archive. `is_quick` compresses it only lightly."""
    platform = PLATFORMS[name]
    with tempfile.TemporaryDirectory() as scratch:
        top = Path(scratch, "artour")
        subprocess.run(
            [sys.executable, "-m", "uv", "build", "-q", "--wheel", "-o", scratch, source], check=True
        )
        (wheel,) = Path(scratch).glob("*.whl")
        version = wheel.name.split("-")[1]
        _assemble(platform, wheel, source, unnamed := top / "build")
        folder = unnamed.rename(top / f"{version}-{_digest_of(unnamed)}")
        paths = [folder, *sorted(folder.rglob("*")), *_write_launchers(platform, folder)]
        suffix, pack = ("zip", _zip) if platform.system == "win32" else ("tar.xz", _tar)
        pack(
            packed := Path(scratch, "archive"), {path: path.relative_to(scratch) for path in paths}, is_quick
        )
        output.mkdir(parents=True, exist_ok=True)
        return Path(shutil.move(packed, output / f"artour-{version}-{name}.{suffix}"))


def _assemble(platform: Platform, wheel: Path, source: Path, folder: Path) -> None:
    fetch_python(platform, folder)
    packages = site_packages(platform, folder)
    platform.uv_pip("install", "--link-mode", "copy", "--target", packages, wheel, "tzdata")
    # These name paths on this machine.
    shutil.rmtree(packages / "bin", ignore_errors=True)
    for record in *packages.glob("artour-*/direct_url.json"), *packages.glob("artour-*/uv_cache.json"):
        record.unlink()
    shutil.copytree(source / "docs", folder / "docs")
    for document in "README.md", "CHANGELOG.md", "LICENSE":
        shutil.copy(source / document, folder)


def _digest_of(folder: Path) -> str:
    digest = hashlib.sha256()
    for file in sorted(filter(Path.is_file, folder.rglob("*"))):
        digest.update(
            file.relative_to(folder).as_posix().encode() + hashlib.sha256(file.read_bytes()).digest()
        )
    return digest.hexdigest()[:8]


def _write_launchers(platform: Platform, folder: Path) -> Iterable[Path]:
    for name, template in _LAUNCHERS[platform.system].items():
        text = (_TEMPLATES / template).read_text()
        text = text.replace("@BUILD@", folder.name).replace("@PYTHON@", PYTHON_VERSION)
        (launcher := folder.with_name(name)).write_text(
            text, newline="\r\n" if name.endswith(".cmd") else "\n"
        )
        launcher.chmod(0o755)
        yield launcher


def _tar(archive: Path, names: dict[Path, Path], is_quick: bool) -> None:
    def for_anybody(member: tarfile.TarInfo) -> tarfile.TarInfo:
        mode = 0o755 if member.mode & 0o100 else 0o644
        return member.replace(
            uid=0, gid=0, uname="", gname="", mode=mode, mtime=int(member.mtime), deep=False
        )

    with tarfile.open(archive, "w:xz", preset=0 if is_quick else 6) as tar:
        for path, name in names.items():
            tar.add(path, name, recursive=False, filter=for_anybody)


def _zip(archive: Path, names: dict[Path, Path], is_quick: bool) -> None:
    level = 1 if is_quick else 9
    with zipfile.ZipFile(
        archive, "w", zipfile.ZIP_DEFLATED, compresslevel=level, strict_timestamps=False
    ) as zip:
        for path, name in names.items():
            zip.write(path, name)


def this_platform() -> str | None:
    here = str(rattler.Subdir.current())
    return next((name for name, platform in PLATFORMS.items() if platform.conda_subdir == here), None)


@click.command()
@click.option(
    "--for",
    "names",
    type=click.Choice([*PLATFORMS, "all"], case_sensitive=False),
    multiple=True,
    help="Repeatable.  [default: this machine's]",
)
@click.option("--output", type=click.Path(file_okay=False, path_type=Path), help="[default: dist]")
def main(names: tuple[str, ...], output: Path | None) -> None:
    """Make an archive that runs artour on a machine with no Python and no network."""
    for name in PLATFORMS if "all" in names else names or [this_platform()]:
        if not name:
            raise click.UsageError("No bundle is made for this kind of machine. Choose one with --for.")
        if sys.platform == "win32" and PLATFORMS[name].system != "win32":
            raise click.UsageError(
                f"Build {name} on Linux or macOS. Windows would lose its links and file modes."
            )
        try:
            archive = build(name, output or ROOT / "dist")
        except Exception as error:
            # The solver and the downloader have many kinds of error, with no common base.
            raise click.ClickException(f"Could not build {name}, which needs the network: {error}") from None
        click.echo(f"{archive}  {archive.stat().st_size / 1e6:.0f} MB")


if __name__ == "__main__":
    main(prog_name="./run bundle")
