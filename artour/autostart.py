"""The file that makes the desktop start the CSI at log-in."""

import os
import plistlib
import re
from collections.abc import Sequence
from pathlib import Path


def file_on(platform: str) -> Path:
    if platform == "darwin":
        return Path.home() / "Library/LaunchAgents/express.web.artour.plist"
    if platform == "win32":
        return Path(os.environ["APPDATA"], "Microsoft/Windows/Start Menu/Programs/Startup/artour.cmd")
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "autostart/artour.desktop")


def content_on(platform: str, words: Sequence[str], log: Path) -> bytes:
    if platform == "darwin":
        return plistlib.dumps(
            {
                "Label": "express.web.artour",
                "ProgramArguments": list(words),
                "RunAtLoad": True,
                "KeepAlive": {"Crashed": True},
                "StandardErrorPath": str(log),
            }
        )
    if platform == "win32":
        line = " ".join(f'"{word}"' for word in words).replace("%", "%%")
        # cmd runs a launcher, and drops the outermost quotes of a line that starts with one. The @ comes first instead.
        return f'@chcp 65001 >nul\r\n@start "artour" /min cmd /k @ {line}\r\n'.encode()
    line = " ".join(map(_desktop_word, words))
    return f"[Desktop Entry]\nType=Application\nName=artour\nExec={line}\n".encode()


def _desktop_word(word: str) -> str:
    """The Desktop Entry Specification escapes twice: once for the argument and once for the string."""
    quoted = re.sub(r'["`$\\]', r"\\\g<0>", word).replace("%", "%%")
    return '"{}"'.format(quoted.replace("\\", "\\\\").replace("\n", "\\n"))
