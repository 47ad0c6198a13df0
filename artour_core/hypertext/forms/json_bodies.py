"""A script's JSON body, read as the values that it holds and as strings that can be changed in place."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace

from artour_core.hypertext.forms.spans import Span
from artour_core.hypertext.forms.submissions import MAX_FIELDS, Field, Submission, one_line_end

MAX_JSON_BYTES = 4 * 1024 * 1024
_TOKEN = re.compile(rb'"(?:[^"\\]++|\\.)*+"|[{}\[\],]')


def json_of(submission: Submission) -> object:
    """Its body's object or array, whatever the media type. None if it is anything else, or too long."""
    if submission.kind not in ("opaque", "json") or submission.length > MAX_JSON_BYTES:
        return None
    with suppress(ValueError, RecursionError):
        if isinstance(value := json.loads(b"".join(submission.chunks()).decode()), dict | list):
            return value
    return None


def leaves_of(value: object, path: str = "") -> Iterator[tuple[str, str]]:
    """Every value that holds no others, as text, under a path such as `tags.0.key`."""
    if isinstance(value, dict | list) and (value or not path):
        for key, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from leaves_of(each, f"{path}.{key}" if path else str(key))
    else:
        yield path, value if isinstance(value, str) else json.dumps(value)


def with_strings_as_fields(submission: Submission) -> Submission:
    """Makes each string of a JSON body a field, named by its path. Any other submission is returned as it is."""
    if submission.kind != "opaque" or json_of(submission) is None:
        return submission
    data, at = b"".join(submission.chunks()), 0
    fields: list[Field] = []
    # An array's step is an index. An object's is a key, or None where a key comes next.
    path: list[int | str | None] = []
    for token in _TOKEN.finditer(data):
        text = token[0]
        if text in (b"{", b"["):
            path.append(None if text == b"{" else 0)
        elif text in (b"}", b"]"):
            path.pop()
        elif text == b",":
            path[-1] = path[-1] + 1 if isinstance(path[-1], int) else None
        elif path[-1] is None:
            path[-1] = json.loads(text)
        else:
            name, value = ".".join(map(str, path)), one_line_end(json.loads(text))
            fields.append(Field(name, value, data[at : token.start()], Span.of(text)))
            at = token.end()
    if len(fields) > MAX_FIELDS or len({field.name for field in fields}) < len(fields):
        return submission
    return replace(
        submission, kind="json", fields=tuple(fields), opening=Span.of(b""), ending=Span.of(data[at:])
    )
