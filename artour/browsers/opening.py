"""Starts the browser, and leaves it running."""

import subprocess
from collections.abc import Sequence
from pathlib import Path

from artour.browsers.finding import Browser
from artour_core.runtime.children import APART
from csi.errors import UserError

_START_S = 3


def start(browser: Browser, arguments: Sequence[str], log: Path) -> int | None:
    """Starts the browser. Returns its process id, or None if it handed the page to a window that was open."""
    with log.open("wb") as output:
        try:
            process = subprocess.Popen(
                [browser.program, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                **APART,
            )
        except OSError as error:
            raise UserError(
                f"Cannot run {browser.program}: {error.strerror}. Choose another with --browser."
            ) from None
    try:
        status = process.wait(_START_S)
    except subprocess.TimeoutExpired:
        return process.pid
    if status:
        raise UserError(
            f"{browser.program} stopped at once, with status {status}; its words are in {log}. "
            "Run this on a desktop, or choose another with --browser."
        )
    return None
