"""Catches a form between its site's receipt of it and the reply."""

import threading

from tests.support.origin import HTML
from tests.support.processes import wait_until


def slow(desk, headers=()):
    """Makes the site record a form at once, and answer only when the returned event is set."""
    may_answer = threading.Event()
    desk.reply = lambda asked: (
        may_answer.wait(90) and (201, [*HTML.items(), *headers], "<title>Created</title>")
    )
    return may_answer


def queue_and_reach_origin(csi, desk, note="one", headers=None):
    csi.cut()
    desk.submit(csi, note, headers)
    csi.reconnect()
    wait_until(lambda: note in desk.notes)
    return csi.entries()[-1]["id"]
