"""The settings file: TOML, with a table for each end."""

import difflib
import re
from pathlib import Path
from typing import Any

import msgspec

from artour_core.runtime.toml_text import tables_in
from artour_core.storage.key_files import write_private
from csi.errors import UserError, plain_complaint
from csi.settings import CsiSettings
from ssi.settings import SsiSettings

_TABLES: dict[type[msgspec.Struct], str] = {CsiSettings: "csi", SsiSettings: "ssi"}


def load_settings[S: msgspec.Struct](file: Path, kind: type[S], flags: dict[str, Any] | None = None) -> S:
    """Reads one end's settings. Flags that were given override the file."""
    given = {key: value for key, value in (flags or {}).items() if value not in (None, ())}
    place = f"[{_TABLES[kind]}] in {file}"
    return _with_changes(
        file, kind, given, f"Correct the flags, or {place}." if given else f"Correct {place}."
    )


def save_csi_settings(file: Path, changes: dict[str, Any]) -> CsiSettings:
    """Writes settings to the file, and keeps its comments and layout."""
    import tomlkit

    settings = _with_changes(file, CsiSettings, changes, "Nothing was changed.")
    try:
        settings.check_changed(changes)
    except ValueError as error:
        raise UserError(f"{error}. Nothing was changed.") from None
    document = tomlkit.parse(file.read_text("utf-8-sig") if file.exists() else "")
    table = document.setdefault(next((name for name in document if name.lower() == "csi"), "csi"), {})
    for key in changes:
        table[next((old for old in table if _key(old) == key), key)] = getattr(settings, key)
    write_private(file, tomlkit.dumps(document).encode())
    return settings


def _with_changes[S: msgspec.Struct](file: Path, kind: type[S], changes: dict[str, Any], advice: str) -> S:
    values = _read(file).get(_TABLES[kind], {}) | changes
    try:
        return msgspec.convert(values, kind, strict=False)
    except msgspec.ValidationError as error:
        raise UserError(
            f"Bad setting: {_explain(error, kind, values)}. {advice}",
            on_page=f"{plain_complaint(error, values)} {advice}",
        ) from None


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
        document = tables_in(file.read_text("utf-8-sig"))
    except FileNotFoundError:
        return {}
    except (OSError, ValueError) as error:
        raise UserError(
            f"Cannot read {file}: {str(error).rstrip('.')}. It must be TOML, saved as UTF-8."
        ) from None
    tables: dict[str, dict[str, Any]] = {}
    for name, table in document.items():
        if name.lower() not in _TABLES.values() or not isinstance(table, dict):
            raise UserError(
                f"Bad setting: {name} stands outside [csi] and [ssi]. Move it under one of them in {file}."
            )
        values = tables.setdefault(name.lower(), {})
        for key, value in table.items():
            if _key(key) in values:
                raise UserError(f"Bad setting: {_key(key)} is given twice. Delete one of them in {file}.")
            values[_key(key)] = value
    return tables
