"""Real Chromium, with a CSI as its proxy and that CSI's authority in a trust store of its own."""

import os
import subprocess
from contextlib import ExitStack, contextmanager, suppress

from playwright.sync_api import Error, sync_playwright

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
def new_tab(browser):
    """Closing a tab in the middle of a navigation can hang, so it is sent to a blank page first."""
    with browser.new_page() as tab:
        try:
            yield tab
        finally:
            with suppress(Error):
                tab.goto("about:blank", timeout=5000)


def chromium(csi, home, log_in=None, **options):
    """Yields a browser context. Opening it again with the same `home` is a browser restart."""
    credentials = {"username": log_in["name"], "password": log_in["password"]} if log_in else {}
    proxy = {"server": f"http://127.0.0.1:{csi.port}", **credentials}
    return chromium_trusting(lambda: [csi.ca_pem().encode()], home, proxy=proxy, **options)


@contextmanager
def chromium_trusting(authorities, home, **options):
    """`authorities` gives the certificates, in PEM, that a new `home` is to trust."""
    store = home / ".pki" / "nssdb"
    if not store.exists():
        store.mkdir(parents=True)
        certutil = [need("certutil", "libnss3-tools"), "-d", f"sql:{store}"]
        subprocess.run([*certutil, "-N", "--empty-password"], check=True)
        for number, pem in enumerate(authorities()):
            subprocess.run([*certutil, "-A", "-n", f"authority {number}", "-t", "C,,"], input=pem, check=True)
    with _playwright() as playwright:
        context = playwright.chromium.launch_persistent_context(
            home / "profile",
            executable_path=need("chromium", "chromium"),
            env={**os.environ, "HOME": str(home)},
            **options,
        )
        try:
            yield context
        finally:
            context.close()
