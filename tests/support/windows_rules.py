"""Windows' rules for open files, on Linux: what this process has open cannot be deleted, moved or replaced.

With `ARTOUR_WINDOWS_RULES=1` they hold in the tests and in every end that the tests start.
"""

import errno
import os
import sys
from contextlib import contextmanager, suppress
from functools import cache

_is_on = False


@contextmanager
def enforced():
    was_on = _is_on
    _switch(True)
    try:
        yield
    finally:
        _switch(was_on)


def enforce_if_asked():
    if os.environ.get("ARTOUR_WINDOWS_RULES"):
        _switch(True)


def _switch(is_on):
    global _is_on
    _is_on = is_on
    _add_hook()


@cache
def _add_hook():
    sys.addaudithook(_judge)


def _judge(event, arguments):
    if _is_on and event == "os.remove":
        _refuse_if_open(*arguments, winerror=32)
    elif _is_on and event == "os.rename":
        source, target, source_folder, target_folder = arguments
        _refuse_if_open(source, source_folder, winerror=32)
        _refuse_if_open(target, target_folder, winerror=5)


def _refuse_if_open(path, folder, winerror):
    name = os.path.join("" if folder in (None, -1) else f"/proc/self/fd/{folder}", os.fsdecode(path))
    # The library that takes these locks has other code for Windows.
    if name.endswith("lock") or os.path.islink(name):
        return
    name = os.path.realpath(name)
    for descriptor in os.listdir("/proc/self/fd"):
        held = ""
        with suppress(OSError):
            held = os.readlink(f"/proc/self/fd/{descriptor}")
        if held == name or held.startswith(f"{name}/"):
            error = PermissionError(errno.EACCES, "It is being used by another process", name)
            error.winerror = winerror
            raise error
