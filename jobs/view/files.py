"""A view as an operator writes it in a TOML file."""

import re
import tomllib
from pathlib import Path
from typing import Any

import msgspec

from jobs.view.scope import Scope, checked, page_url

_MAX_FILE_BYTES = 256 * 1024
_LISTS = "hosts", "languages", "types", "under", "starts"


def read_view_file(path: Path) -> tuple[Scope, tuple[str, ...]]:
    """Its scope and its further starting pages. Raises ValueError with the cause."""
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
        if len(data) > _MAX_FILE_BYTES:
            raise ValueError(f"It is over the limit of {_MAX_FILE_BYTES >> 10} KiB")
        text = data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
        table = _with_lists(tomllib.loads(re.sub("\r\n?", "\n", text)))
        starts = msgspec.convert(table.pop("starts", ()), tuple[str, ...])
        if not table:
            raise ValueError("It sets no condition, such as `hosts`, or `around` with `links`")
        return checked(msgspec.convert(table, Scope)), tuple(map(page_url, starts))
    except OSError as error:
        raise ValueError(f"Cannot read {path}: {error.strerror}") from None
    except UnicodeError:
        raise ValueError(f"{path} is not in UTF-8. Save it in that encoding") from None
    except RecursionError:
        raise ValueError(f"{path} is nested too deeply") from None
    except (ValueError, msgspec.ValidationError) as error:
        raise ValueError(f"{path}: {str(error).replace('`$.', '`')}") from None


def _with_lists(table: dict[str, Any]) -> dict[str, Any]:
    """One text stands for a list of one."""
    for key, value in table.items():
        if key in _LISTS and isinstance(value, str):
            table[key] = [value]
        elif key in ("any", "all") and isinstance(value, list):
            table[key] = [_with_lists(each) if isinstance(each, dict) else each for each in value]
    return table
