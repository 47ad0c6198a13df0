"""Deletes files that may be open, which Windows refuses to do.

There a file that a reader or a virus scanner holds is deleted once it is closed. Which files are open is a fact about
the whole process, so the list of those that wait is too.
"""

import atexit
import threading
import time
from contextlib import suppress
from pathlib import Path

_ACCESS_DENIED, _SHARING_VIOLATION = 5, 32
_RETRY_S = 0.5

_waiting: set[Path] = set()
_lock = threading.Lock()


def is_held_open(error: OSError) -> bool:
    """Whether this is how Windows refuses to delete, move or replace an open file."""
    return getattr(error, "winerror", None) in (_ACCESS_DENIED, _SHARING_VIOLATION)


def delete(path: Path) -> None:
    """Deletes the file if it is there, now or as soon as it is closed."""
    with _lock:
        if not _is_deleted(path):
            if not _waiting:
                threading.Thread(target=_keep_trying, name="deleter", daemon=True).start()
            _waiting.add(path)


def spare(path: Path) -> None:
    """Calls off a deletion that waits. This must come before a name that was deleted is used again."""
    with _lock:
        _waiting.discard(path)


def _is_deleted(path: Path) -> bool:
    try:
        path.unlink(missing_ok=True)
    except OSError as error:
        if not is_held_open(error):
            raise
        return False
    return True


def _keep_trying() -> None:
    time.sleep(_RETRY_S)
    while _try_again():
        time.sleep(_RETRY_S)


@atexit.register
def _try_again() -> bool:
    """Returns whether any file still waits."""
    with _lock:
        for path in list(_waiting):
            with suppress(OSError):
                if _is_deleted(path):
                    _waiting.remove(path)
        return bool(_waiting)
