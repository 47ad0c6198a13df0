"""The log: one logfmt line for each event, on standard error.

An exception's text and a library's message can quote anything that was in hand, such as a cookie or a form's
value, and no pattern finds all of that. So unless details were asked for, they are left out, not filtered.
"""

import datetime
import logging
import re
import sqlite3
import sys
import threading
import traceback
from collections.abc import Iterator
from typing import Any

from logfmter import Logfmter

_OWN_PACKAGES = ("artour", "artour_core", "csi", "ssi", "wire_protocol")
_URL = re.compile(r"\b[a-z][a-z0-9+.-]{0,30}://\S+", re.IGNORECASE)

log = logging.getLogger(__name__)


def start_logging(*, has_details: bool) -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_Formatter(has_details))
    logging.basicConfig(level=logging.WARNING, handlers=[handler])
    for package in _OWN_PACKAGES:
        logging.getLogger(package).setLevel(logging.INFO)
    # Each of these would otherwise print an exception whole.
    logging.captureWarnings(True)
    sys.excepthook = lambda _, error, __: log.critical("artour failed, and stops.", exc_info=error)
    threading.excepthook = lambda failure: log.error("A thread failed.", exc_info=failure.exc_value)
    sys.unraisablehook = lambda failure: log.error("A clean-up failed.", exc_info=failure.exc_value)


class _Formatter(logging.Formatter):
    def __init__(self, has_details: bool) -> None:
        super().__init__()
        self._has_details = has_details

    def format(self, record: logging.LogRecord) -> str:
        moment = datetime.datetime.fromtimestamp(record.created).astimezone()
        fields: dict[str, Any] = {
            "time": moment.isoformat(timespec="seconds"),
            "level": record.levelname.lower(),
            "logger": record.name,
        }
        if self._has_details:
            fields |= {"msg": record.getMessage(), **Logfmter.get_extra(record)}
        elif record.name.partition(".")[0] in _OWN_PACKAGES:
            fields["msg"] = _URL.sub("[URL]", record.getMessage())
        else:
            fields["msg"] = f"A library reported a problem, in {record.funcName} at line {record.lineno}."
        if record.exc_info and (error := record.exc_info[1]):
            lines = traceback.format_exception(error) if self._has_details else _outline(error, set())
            fields["error"] = "".join(lines).strip()
        return Logfmter.format_params(fields)


def _outline(error: BaseException, seen: set[int]) -> Iterator[str]:
    """Where it was raised and its type, after the same for whatever led to it."""
    seen.add(id(error))
    members = error.exceptions if isinstance(error, BaseExceptionGroup) else ()
    for earlier in (error.__cause__ or error.__context__, *members):
        if earlier and id(earlier) not in seen:
            yield from _outline(earlier, seen)
    frames = traceback.walk_tb(error.__traceback__)
    places = (
        f"{frame.f_globals.get('__name__')}.{frame.f_code.co_qualname}:{line}" for frame, line in frames
    )
    code = getattr(error, "sqlite_errorname" if isinstance(error, sqlite3.Error) else "errno", None)
    yield f"Traceback {' > '.join(places)} raised {type(error).__name__}{f' ({code})' if code else ''}. "
