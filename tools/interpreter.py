"""Fetches conda-forge's Python for any platform, as a folder that runs from wherever it is put.

The packages are unpacked and not installed. They find their libraries by relative paths already, and installing would
write this machine's path into them, which also breaks the signatures that Apple silicon insists on.
"""

import asyncio
import shutil
import tempfile
from pathlib import Path

import rattler
from rattler.package_streaming import download_and_extract

from tools.platforms import PYTHON_VERSION, Platform

# The time zones and authorities would be looked for at a fixed path, so they come as wheels instead.
_UNUSED_PACKAGES = ("tk", "ncurses", "readline", "ld_impl", "libgomp", "vcomp", "tzdata", "ca-certificates")
_LIBRARY = "[Ll]ib", f"lib/python{PYTHON_VERSION}"
_UNUSED_MODULES = "test", "idlelib", "tkinter", "turtledemo", "ensurepip", "pydoc_data", "config-*"
_UNUSED_FILES = (
    *("info", "include", "share", "man", "libs", "etc", "Scripts", "Tools", "Library"),
    *("lib/pkgconfig", "lib/cmake", "lib/icu", "lib/libpython*", "lib/libicutest*", "lib/libicutu*"),
    *("**/__pycache__", "**/*.pdb", "**/*.a"),
    *(f"{library}/{module}" for library in _LIBRARY for module in _UNUSED_MODULES),
)


def fetch_python(platform: Platform, folder: Path) -> None:
    asyncio.run(_unpack(platform, folder))
    # Windows looks for libraries beside the program.
    for library in folder.glob("Library/bin/*.dll"):
        library.replace(folder / library.name)
    programs = [each for each in folder.glob("bin/*") if each.name != f"python{PYTHON_VERSION}"]
    for path in [*programs, *(found for pattern in _UNUSED_FILES for found in folder.glob(pattern))]:
        if path.is_dir() and not path.is_symlink():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def site_packages(platform: Platform, folder: Path) -> Path:
    return folder / ("Lib" if platform.system == "win32" else f"lib/python{PYTHON_VERSION}") / "site-packages"


async def _unpack(platform: Platform, folder: Path) -> None:
    system = [
        rattler.GenericVirtualPackage(
            rattler.PackageName(name), rattler.Version(version), rattler.BuildString("0")
        )
        for name, version in platform.oldest_system.items()
    ]
    records = await rattler.solve(
        ["conda-forge"],
        [f"python {PYTHON_VERSION}.* *_cp{PYTHON_VERSION.replace('.', '')}"],
        platforms=[rattler.Subdir(platform.conda_subdir), "noarch"],
        virtual_packages=system,
    )
    client = rattler.Client.default_client()
    for record in records:
        if not (name := record.name.normalized).startswith(_UNUSED_PACKAGES):
            with tempfile.TemporaryDirectory() as scratch:
                await download_and_extract(client, record.url, package := Path(scratch), record.sha256)
                if (licences := package / "info/licenses").exists():
                    shutil.copytree(licences, folder / "licenses" / name)
                shutil.copytree(package, folder, symlinks=True, dirs_exist_ok=True)
