"""Finds what a user changed in a form, so that saving it leaves alone what was changed elsewhere meanwhile.

A form that edits something carries, in one hidden field, the values that it was opened with.
"""

from collections.abc import Callable, Mapping
from typing import Any
from urllib.parse import parse_qsl, urlencode

from markupsafe import Markup
from starlette.datastructures import FormData

from artour_core.hypertext.dom import parse
from csi.errors import UserError
from csi.text_merging import CLASH_MARK, merge

_WAS = "_was"
_CLASH = (
    "The same words have been changed elsewhere since you opened this. Copy your change, and open Edit again."
)


def editing(fields: Markup, carried: str = "") -> Markup:
    """A filter round a form's fields. A form that is shown again as it was typed passes on what it `carried`."""
    was = carried or urlencode(parse(f"<form>{fields}</form>").select("form")[0].form_data())
    return Markup('<input type="hidden" name="{}" value="{}">').format(_WAS, was) + fields


def changes_in(
    form: FormData,
    read: Callable[[FormData], dict[str, Any]],
    current: Mapping[str, Any] | None = None,
    *,
    texts: Mapping[str, str] | None = None,
) -> dict[str, Any]:
    """Those of the values that `read` makes of a form which the user changed.

    What was added to a list and taken from it is done to the `current` list, if that is given. Each of `texts`, which
    are as they stand now, is merged with what was typed. UserError is raised if both have changed the same words.
    """
    typed = read(_with_plain_lines([(key, str(value)) for key, value in form.multi_items()]))
    if _WAS not in form:
        return typed
    was = read(_with_plain_lines(parse_qsl(str(form[_WAS]), keep_blank_values=True)))
    changes = {key: value for key, value in typed.items() if value != was.get(key)}
    for key, value in changes.items():
        if texts and key in texts:
            changes[key] = merge(was[key], value, texts[key].replace("\r\n", "\n"))
            if CLASH_MARK.search(changes[key]):
                raise UserError(_CLASH)
        elif isinstance(value, list) and current and (now := current.get(key)) not in (None, was.get(key)):
            old, new = set(was.get(key, ())), set(value)
            kept = [each for each in now or () if each in new or each not in old]
            changes[key] = list(dict.fromkeys([*kept, *(each for each in value if each not in old)]))
    return changes


def _with_plain_lines(pairs: list[tuple[str, str]]) -> FormData:
    """A browser ends each line with CR LF."""
    return FormData([(key, value.replace("\r\n", "\n")) for key, value in pairs])
