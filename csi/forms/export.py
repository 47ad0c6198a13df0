"""An entry's values as JSON, written piece by piece since its files may be very large."""

import base64
import json
from collections.abc import Iterator
from typing import Any

from artour_core.hypertext.forms.spans import Span
from artour_core.hypertext.forms.submissions import Field
from csi.forms.stored import StoredForm

# Base64 takes three bytes at a time, so pieces of this size can be joined.
_PIECE_BYTES = 3 * 64 * 1024


def field_record(field: Field) -> dict[str, Any]:
    if field.value is not None:
        return {"name": field.name, "value": field.value}
    facts = {"filename": field.filename, "content_type": field.content_type, "size": field.content.length}
    return {"name": field.name, **facts}


def exported(stored: StoredForm, attachments: list[Field]) -> Iterator[bytes]:
    """Attachments follow the form's own fields, as if they were among them."""
    entry, submission = stored.entry, stored.submission
    record = {name: getattr(entry, name) for name in ("id", "method", "url", "state", "created_at")}
    record |= {"form_url": entry.details.form_url, "content_type": entry.request.headers.get("content-type")}
    yield _opened(record) + b', "fields": ['
    for place, field in enumerate([*submission.fields, *attachments]):
        yield (b",\n  " if place else b"\n  ") + _opened(field_record(field))
        if field.value is None:
            yield from _member("base64", field.content)
        yield b"}"
    yield b"\n]"
    if submission.kind == "opaque":
        yield from _member("body_base64", submission.opening)
    yield b"}\n"


def _opened(record: dict[str, Any]) -> bytes:
    """An object that more members can follow."""
    return json.dumps(record, ensure_ascii=False).encode().removesuffix(b"}")


def _member(name: str, content: Span) -> Iterator[bytes]:
    yield f', "{name}": "'.encode()
    for start in range(0, content.length, _PIECE_BYTES):
        yield base64.b64encode(content.after(start).read(_PIECE_BYTES))
    yield b'"'
