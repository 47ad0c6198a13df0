"""The settings file: TOML, with a table for each end."""

import difflib
import re
import tomllib
from pathlib import Path
from typing import Any

import msgspec

from csi.errors import UserError
from csi.settings import CsiSettings
from ssi.settings import SsiSettings
from web_cache.key_files import write_private

_TABLES: dict[str, type[msgspec.Struct]] = {"csi": CsiSettings, "ssi": SsiSettings}


def load_settings[S: msgspec.Struct](file: Path, kind: type[S], flags: dict[str, Any] | None = None) -> S:
    """Flags that were given override the file."""
    table = next(name for name, each in _TABLES.items() if each is kind)
    given = {key: value for key, value in (flags or {}).items() if value not in (None, ())}
    values = _read(file).get(table, {})
    try:
        return msgspec.convert({**values, **given}, kind, strict=False)
    except msgspec.ValidationError as error:
        where = f"[{table}] in {file}" if not given else f"the flags, or [{table}] in {file}"
        raise UserError(
            f"Bad setting: {_explain(error, kind, {**values, **given})}. Correct {where}."
        ) from None


def save_csi_settings(file: Path, changes: dict[str, Any]) -> CsiSettings:
    """Keeps the file's comments and layout."""
    import tomlkit

    settings = load_settings(file, CsiSettings, changes)
    document = tomlkit.parse(file.read_text("utf-8-sig") if file.exists() else "")
    table = document.setdefault(next((name for name in document if name.lower() == "csi"), "csi"), {})
    for key in changes:
        table[next((old for old in table if _key(old) == key), key)] = getattr(settings, key)
    write_private(file, tomlkit.dumps(document).encode())
    return settings


def _key(text: str) -> str:
    return text.lower().replace("-", "_")


def _explain(error: msgspec.ValidationError, kind: type[msgspec.Struct], values: dict[str, Any]) -> str:
    if unknown := next((key for key in values if key not in kind.__struct_fields__), None):
        close = difflib.get_close_matches(unknown, kind.__struct_fields__, 1)
        return f"there is none named {unknown}" + (f" (perhaps {close[0]})" if close else "")
    if not (found := re.fullmatch(r"(.*) - at `\$\.(\w+).*`", str(error))):
        return str(error)
    field = next(each for each in msgspec.inspect.type_info(kind).fields if each.name == found[2])  # type: ignore[attr-defined]
    is_choice = isinstance(field.type, msgspec.inspect.LiteralType)
    need = f"it is one of {', '.join(field.type.values)}" if is_choice else found[1].replace("`", "").lower()
    return f"{found[2]} cannot be {values[found[2]]!r} ({need})"


def _read(file: Path) -> dict[str, dict[str, Any]]:
    try:
        document = tomllib.loads(file.read_text("utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot read {file}: {error}. It must be TOML, saved as UTF-8.") from None
    tables: dict[str, dict[str, Any]] = {}
    for name, table in document.items():
        if name.lower() not in _TABLES or not isinstance(table, dict):
            raise UserError(
                f"Bad setting: {name} stands outside [csi] and [ssi]. Move it under one of them in {file}."
            )
        tables[name.lower()] = {_key(key): value for key, value in table.items()}
    return tables
