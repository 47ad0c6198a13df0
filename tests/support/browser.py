"""Real Chromium, with a CSI as its proxy and that CSI's authority in a trust store of its own."""

import os
import subprocess
from contextlib import ExitStack, contextmanager

from playwright.sync_api import sync_playwright

from tests.support.programs import need

_drivers = []


@contextmanager
def _playwright():
    """A thread can run one driver, so browsers that are open together share it."""
    with ExitStack() as stack:
        if not _drivers:
            _drivers.append(stack.enter_context(sync_playwright()))
            stack.callback(_drivers.clear)
        yield _drivers[0]


@contextmanager
def chromium(csi, home, log_in=None, **options):
    """Yields a browser context. Opening it again with the same `home` is a browser restart."""
    store = home / ".pki" / "nssdb"
    if not store.exists():
        store.mkdir(parents=True)
        certutil = [need("certutil", "libnss3-tools"), "-d", f"sql:{store}"]
        subprocess.run([*certutil, "-N", "--empty-password"], check=True)
        subprocess.run(
            [*certutil, "-A", "-n", "artour", "-t", "C,,"], input=csi.ca_pem().encode(), check=True
        )
    credentials = {"username": log_in["name"], "password": log_in["password"]} if log_in else {}
    with _playwright() as playwright:
        context = playwright.chromium.launch_persistent_context(
            home / "profile",
            executable_path=need("chromium", "chromium"),
            proxy={"server": f"http://127.0.0.1:{csi.port}", **credentials},
            env={**os.environ, "HOME": str(home)},
            **options,
        )
        try:
            yield context
        finally:
            context.close()
