"""Compares a script's save with the record as the site's JSON has it.

A write and a read seldom have one shape: either may wrap the record, and the read may be a list. So the record is the
object in the read that has the write's id, and only the values that both name alike are compared.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress

from artour_core.browsing.calls import Call, is_id_step
from artour_core.browsing.form_checks import digest
from artour_core.browsing.tokens import is_token_name
from artour_core.hypertext.forms.names import words_of
from wire_protocol.forms import Seen

type Values = dict[str, str]
"""Under paths such as `fields.title`. A list is one value."""

MAX_COMPARED = 100
_MAX_DEPTH = 4
_ID_KEYS = ("id", "uuid", "uid", "pk", "key", "slug")
# These change with every save, whichever value it was about. A site that guards edits by them checks them itself.
_BOOKKEEPING = re.compile(
    r"(^|_)(version|rev|revision|etag|timestamp|updated|modified|edited|changed|seen|viewed|accessed|mtime|synced"
    r"|last_(update|change|edit|activity)|(update|modification|edit)_(time|date)|saved_(at|on))(_|$)"
)


def id_of(save: Call) -> str:
    """The id of the record that it changes, or nothing."""
    in_path = [step for step in save.steps[-2:] if is_id_step(step)]
    return next(iter(save.own_ids + in_path[::-1]), "")


def seen_in(save: Call, url: str, reply: str | bytes, *, is_own_address: bool) -> Seen | None:
    """What a read showed of the values that a save would replace. None if it does not have the record."""
    ours, record_id = values_of(save), id_of(save)
    theirs = record_in(reply, record_id)
    if not theirs and is_own_address:
        theirs = record_in(reply, record_id := "")
    ways = [
        [(name, path) for name in ours if (path := wrapper + name.removeprefix(own)) in theirs]
        for own in _wrappers_in(ours)
        for wrapper in _wrappers_in(theirs)
    ]
    fields = tuple(
        (name, path, digest(theirs[path]))
        for name, path in max(ways, key=len)
        if not _BOOKKEEPING.search(words_of(name)) and not is_token_name(name) and name not in _ID_KEYS
    )
    return Seen(url, record_id, fields[:MAX_COMPARED]) if fields else None


def with_earlier(seen: Seen | None, earlier: Seen | None) -> Seen | None:
    """For a save that takes the place of an earlier one."""
    if not seen or not earlier or (seen.url, seen.id) != (earlier.url, earlier.id):
        return earlier or seen
    fields = {field[0]: field for field in seen.fields + earlier.fields}
    return Seen(seen.url, seen.id, tuple(fields.values()))


def values_of(save: Call) -> Values:
    return dict(_flattened(save.json) if save.json is not None else save.values)


def record_in(reply: str | bytes, record_id: str) -> Values:
    """The outermost object with this id, unless there are two. With no id, the whole reply."""
    with suppress(ValueError, RecursionError):
        level = [json.loads(reply)]
        for _ in range(_MAX_DEPTH):
            objects = [each for each in level if isinstance(each, dict)]
            found = [e for e in objects if not record_id or record_id in (str(e.get(k)) for k in _ID_KEYS)]
            if found or not record_id:
                return dict(_flattened(found[0])) if len(found) == 1 else {}
            lists = [each for each in level if isinstance(each, list)]
            level = [inner for each in [*lists, *map(dict.values, objects)] for inner in each]
    return {}


def present_values(seen: Seen, reply: str) -> Values:
    """By the save's own names."""
    record = record_in(reply, seen.id)
    return {name: record[path] for name, path, _ in seen.fields if path in record}


def gist_of(value: str) -> str:
    """What is left of a value however a site tidies it: trims it, changes its case or writes a number its own way."""
    with suppress(ValueError):
        return repr(float(value))
    return "" if value == "null" else "".join(re.findall(r"\w+", value)).casefold()


def _flattened(value: object, path: str = "") -> Iterator[tuple[str, str]]:
    if isinstance(value, dict):
        for key, each in value.items():
            yield from _flattened(each, f"{path}.{key}" if path else key)
    elif path:
        yield path, value if isinstance(value, str) else json.dumps(value, sort_keys=True)


def _wrappers_in(values: Values) -> list[str]:
    """Nothing, and each path that leads to most of the values, as `data.` may."""
    wrappers, paths = [""], [name.split(".")[:-1] for name in values]
    for depth in range(1, _MAX_DEPTH):
        starts = sorted(".".join(path[:depth]) + "." for path in paths if len(path) >= depth)
        if starts and starts.count(middle := starts[len(starts) // 2]) * 2 >= len(values):
            wrappers.append(middle)
    return wrappers
