"""A view as an operator writes it in a TOML file."""

import re
import tomllib
import unicodedata
from pathlib import Path
from typing import Any

import msgspec

from artour_core.jobs.view.scope import Scope, checked, page_url

_MAX_FILE_BYTES = 256 * 1024
_LISTS = "hosts", "languages", "types", "under", "starts", "words"
_EXAMPLES = {
    "around": 'an address, like "https://example.org/"',
    "links": "a whole number from 0 to 100, without quotes",
    "network": "a whole number from 0 to 4, without quotes",
    "km": "a number from 0 to 20100, without quotes",
    "content": "a number from 0 to 100, without quotes",
    "address": 'an IP address, like "192.0.2.1"',
    "place": "a latitude and a longitude, like [-3.73, -38.52]",
    "words": 'up to 50 words, like ["harbour", "pilot"]',
    "hosts": 'up to 100 hosts, like ["example.org"]',
    "under": 'up to 100 addresses, like ["https://example.org/docs/"]',
    "languages": 'up to 100 tags, like ["pt", "en-gb"]',
    "types": 'among "html", "text" and "pdf"',
    "after": "a day, like 2026-03-01",
    "before": "a day, like 2026-03-01",
    "any": "tables, each headed [[any]]",
    "all": "tables, each headed [[all]]",
    "starts": 'addresses, like ["https://example.org/"]',
}


def read_view_file(path: Path) -> tuple[Scope, tuple[str, ...]]:
    """Its scope and its further starting pages. Raises ValueError with the cause."""
    try:
        with path.open("rb") as file:
            data = file.read(_MAX_FILE_BYTES + 1)
        if len(data) > _MAX_FILE_BYTES:
            raise ValueError(f"It is over the limit of {_MAX_FILE_BYTES >> 10} KiB")
        text = data.decode("utf-16" if data.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig")
        table = _with_lists(_table_in(unicodedata.normalize("NFC", re.sub("\r\n?", "\n", text))))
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
        raise ValueError(f"{path}: {_worded(error)}") from None


def _table_in(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = re.search(r"line (\d+)", str(error))
        line = text.rstrip().split("\n")[: int(place[1]) if place else None][-1].strip()
        hint = 'Write key = "text", with plain quotes and spaces'
        raise ValueError(f"It is not TOML. {error}: {line[:100]!r}. {hint}") from None


def _worded(error: Exception) -> str:
    """msgspec speaks of Python's types, where the operator needs the key and an example."""
    if unknown := re.search(r"unknown field `(.*?)`", str(error)):
        if unknown[1] == "starts":
            return "`starts` must come before any table"
        return f"No key is named `{unknown[1]}`. The keys are {', '.join(_EXAMPLES)}"
    at = re.search(r"^(?:Expected|Invalid) .* - at `\$\.(.*?(\w+))(?:\[\d+\])?`$", str(error))
    if at and at[2] in _EXAMPLES:
        return f"`{at[1]}` must be {_EXAMPLES[at[2]]}"
    return str(error).replace("`$.", "`")


def _with_lists(table: dict[str, Any]) -> dict[str, Any]:
    """One text stands for a list of one."""
    for key, value in table.items():
        if key in _LISTS and isinstance(value, str):
            table[key] = [value]
        elif key in ("any", "all") and isinstance(value, list):
            table[key] = [_with_lists(each) if isinstance(each, dict) else each for each in value]
    return table
