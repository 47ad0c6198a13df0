"""Where browsers are installed."""

import os
import shutil
import sys
from pathlib import Path
from typing import NamedTuple

from csi.errors import UserError


class Places(NamedTuple):
    """Where a browser is usually installed on Linux, macOS and Windows."""

    commands: tuple[str, ...]
    mac_application: str
    windows_program: str


KNOWN = {
    "chromium": Places(
        ("chromium", "chromium-browser"),
        "Chromium.app/Contents/MacOS/Chromium",
        "Chromium/Application/chrome.exe",
    ),
    "chrome": Places(
        ("google-chrome", "google-chrome-stable"),
        "Google Chrome.app/Contents/MacOS/Google Chrome",
        "Google/Chrome/Application/chrome.exe",
    ),
    "edge": Places(
        ("microsoft-edge", "microsoft-edge-stable"),
        "Microsoft Edge.app/Contents/MacOS/Microsoft Edge",
        "Microsoft/Edge/Application/msedge.exe",
    ),
    "firefox": Places(
        ("firefox", "firefox-esr"), "Firefox.app/Contents/MacOS/firefox", "Mozilla Firefox/firefox.exe"
    ),
}


class Browser(NamedTuple):
    """A browser that was found on this machine."""

    name: str
    program: str


def find(wanted: str | None) -> Browser:
    """`wanted` is one of the known names or a program's path. Without it, the first that is installed."""
    if wanted and wanted.lower() not in KNOWN:
        if not (program := shutil.which(wanted)):
            raise UserError(
                f"{wanted} is not a program. Give a browser's path, or one of {', '.join(KNOWN)}."
            )
        return Browser(
            next((name for name in KNOWN if name in Path(program).name.lower()), "chrome"), program
        )
    names = [wanted.lower()] if wanted else list(KNOWN)
    for name in names:
        for candidate in _candidates(KNOWN[name]):
            if program := shutil.which(candidate):
                return Browser(name, program)
    raise UserError(f"Found no {' or '.join(names)}. Install it, or give its path with --browser.")


def _candidates(places: Places) -> list[str]:
    folders = filter(None, map(os.environ.get, ("ProgramFiles", "ProgramFiles(x86)", "LocalAppData")))
    installed = {
        "darwin": [Path(top, "Applications", places.mac_application) for top in ("/", Path.home())],
        "win32": [Path(folder, places.windows_program) for folder in folders],
    }
    return [*places.commands, *map(str, installed.get(sys.platform, []))]
