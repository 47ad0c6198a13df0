"""Whether a script's write makes an earlier one needless, by being a later version of it or a retry.

In doubt it does not. Two writes that both go cost a few bytes, and one that is wrongly dropped is lost. But a write
that only looks like another try at an earlier one is known by its `Likeness`, so that its user can be asked.
"""

import hashlib
import re
from itertools import takewhile
from operator import eq
from typing import NamedTuple

from artour_core.browsing.calls import Call, is_id_step
from artour_core.browsing.tokens import is_id_name, is_token_name, tells_time
from artour_core.hypertext.forms.names import words_of

_TEXT_NAME = re.compile(
    r"(^|_)(title|subject|text|body|content|description|notes?|comment|message|summary|excerpt|html|markdown|value)$"
)
# A value under such a name says where the others go, as in {"field": "title", "value": "Fog"}.
_PLACE_NAME = re.compile(
    r"(^|_)(query|key|path|field|attribute|property|setting|column|col|row|cell|index|line|lang|language|locale|section"
    r"|part|page|step|question|day)$"
)
# One under such a name is a change to what is there, and each change counts.
_CHANGE_NAME = re.compile(
    r"(^|_)(\w*patch(es)?|deltas?|diffs?|ops|operations|changes|append|push|inc|increment)(_|$)"
)
_IN_LIST = re.compile(r"(^|\.)\d+(\.|$)|\[\d*\]")
_MIN_DRAFT_CHARS = 40
_MIN_TYPED_WORDS = 3
_CLOCK_S = 30
_DAY_S = 86_400
# Letters and digits in no order, or what a script calls a record that has no id yet.
_MADE_UP = re.compile(r"(?=.*[a-zA-Z])(?=.*(\d|[a-z][A-Z]))[\w.:+/=-]{8,80}|-\d+|(te?mp|new|local)[_-][\w-]+")
# A code that people read and type, such as a part's number.
_CODE = re.compile(r"[A-Z]+[_-]?[\d-]{1,12}")
_UUID = re.compile(r"(?i)[\da-f]{8}(-?[\da-f]{4}){3}-?[\da-f]{12}")
_OTHERS_ID_NAME = re.compile(r"(^|_)(to|recipient|user|assignee|member|contact|customer|parent)_ids?$")
_TRY_NAME = re.compile(
    r"(^|_)((te?mp|local|mutation|correlation|trace|idempotency)_(\w+_)?(id|key)|attempts?|retry|retries|seq)$"
)
# With a plain number, one of these is as likely to be a customer's or a purchase request's.
_TRY_OR_RECORD_NAME = re.compile(r"(^|_)((client|request|req|txn|transaction)_(\w+_)?(id|key)|cid)$")
_STAMP_NAME = re.compile(r"(^|_)(timestamp|ts|(created|updated|started|sent)_at)$")
_TIMER_NAME = re.compile(r"(^|_)(time|duration)(_|$)")
_STOPWATCH_NAME = re.compile(r"(^|_)(elapsed|lead_time)(_|$)")
_SWITCHES = ("", "true", "false", "null")


class Likeness(NamedTuple):
    """Digests that leave out whatever a script may make afresh for each try: ids, tokens, times and counters."""

    outline: bytes
    """Of where it goes, and which record it is about."""
    whole: bytes
    ids: list[str]
    """The ids that were left out. One that the site gave is no script's own, and tells two writes apart."""


def likeness_of(call: Call) -> Likeness | None:
    """None for a write that leaves the same result however often it goes."""
    is_rpc = isinstance(call.json, dict) and "jsonrpc" in call.json
    values = [(name, value) for name, value in call.in_query + call.values if not (is_rpc and name == "id")]
    ids = [value for name, value in values if _may_be_made_up(name, value, call.now)]
    # A PUT may create a record under an address that the script has chosen.
    ids += [
        step for step in call.steps[-1:] if call.method == "PUT" and _may_be_made_up("id", step, call.now)
    ]
    contents = [value for name, value in call.contents if not _is_about_the_try(name, value, call.now)]
    has_file = any(field.filename for field in call.submission.fields)
    if call.values and not has_file and all(value in ids or value in _SWITCHES for value in contents):
        # There is nothing to make a record of, so it deletes or marks one that exists. Only a try's own id is new.
        ids = [value for name, value in values if value in ids and _TRY_OR_RECORD_NAME.search(words_of(name))]
    if call.method in ("PATCH", "DELETE") or (call.is_save and not ids):
        return None
    steady = [(n, v) for n, v in values if v not in ids and not _is_about_the_try(n, v, call.now)]
    named = {(name.rpartition(".")[2], value) for name, value in steady}
    place = [call.method, call.address.split("/")[2], *(step for step in call.steps if step not in ids)]
    outline = ascii((place, call.selectors, [each for each in call.record if each in named]))
    whole = hashlib.sha256(ascii((outline, steady)).encode())
    files = [field.content for field in call.submission.fields if field.value is None]
    for content in files if call.values or files else [call.submission.opening]:
        for chunk in content.chunks():
            whole.update(chunk)
    return Likeness(hashlib.sha256(outline.encode()).digest()[:8], whole.digest()[:16], ids)


def replaces(new: Call, old: Call) -> bool:
    """For two saves with one address and the same ids: whether `new` has a later value for all that `old` has."""
    if (new.method, new.selectors) != (old.method, old.selectors):
        return False
    before, now = _by_name(old), _by_name(new)
    path = "/".join(["", *new.steps])
    is_at_own_name = any(path.endswith(f"/{now[key]}") for key in ("name", "title", "slug") if key in now)
    is_at_record = is_at_own_name or any(map(is_id_step, new.steps[-1:]))
    if not before:
        # Neither JSON nor fields, so a PUT of a whole file, or nothing that can be judged.
        return new.method == "PUT" and not now
    has_slot = any(words_of(name).rpartition("_")[2] == "value" for name in before)
    is_identified = is_at_own_name or bool(new.own_ids) or any(map(is_id_step, new.steps[-2:]))
    for name, value in before.items():
        words, later = words_of(name), now.get(name)
        if _CHANGE_NAME.search(words):
            return False
        if later == value or is_token_name(name) or tells_time(value, old.now, _CLOCK_S):
            continue
        if _IN_LIST.search(name):
            is_outdated = (is_at_record and new.method == "PUT") or _is_redraft(value, later)
        elif later is None or is_id_name(name) or _PLACE_NAME.search(words):
            is_outdated = False
        elif _TEXT_NAME.search(words):
            is_outdated = is_identified or later.startswith(value) or _is_redraft(value, later)
        else:
            is_outdated = (is_at_record and not has_slot) or _is_redraft(value, later)
        if not is_outdated:
            return False
    return True


def typed_further(new: Call, old: Call) -> set[str] | None:
    """For two sendings of one form, the names of the texts that have grown. None if `new` lacks what `old` has."""
    now = _by_name(new)
    changed = {
        name: value
        for name, value in _by_name(old).items()
        if value and value != now.get(name) and not is_token_name(name)
    }
    has_all = not any(field.filename for field in old.submission.fields) and all(
        now.get(name, "").startswith(value) and re.search(r"[^\W\d]", value)
        for name, value in changed.items()
    )
    return set(changed) if has_all else None


def has_typed_text(call: Call) -> bool:
    """Nobody means to post the same words twice running, as they may mean to press "one more" twice."""
    return any(
        (_TEXT_NAME.search(words_of(name)) and re.search(r"[^\W\d]", value) and value not in _SWITCHES)
        or len(value.split()) >= _MIN_TYPED_WORDS
        for name, value in call.contents
    )


def is_dated(call: Call) -> bool:
    """Whether its body says when it was made."""
    return any(tells_time(value, call.now, _CLOCK_S) for _, value in call.values)


def _may_be_made_up(name: str, value: str, now: float) -> bool:
    words = words_of(name)
    if _OTHERS_ID_NAME.search(words) or _CODE.fullmatch(value):
        return False
    is_id = is_id_name(name) or words.endswith(("key", "cid"))
    if value.isdigit():
        return is_id and len(value) >= 13 and tells_time(value[:13], now, _DAY_S)
    is_for_try = value and _TRY_OR_RECORD_NAME.search(words)
    return bool(is_for_try or _UUID.fullmatch(value) or (is_id and _MADE_UP.fullmatch(value)))


def _is_about_the_try(name: str, value: str, now: float) -> bool:
    """A time or a duration that a user gives is round, and one that a script measures is not."""
    words = words_of(name)
    is_measured = re.fullmatch(r"\d+\.\d{3,}", value) or (words.endswith("_ms") and not value.endswith("000"))
    is_timer = _STOPWATCH_NAME.search(words) or (_TIMER_NAME.search(words) and is_measured)
    # A script may write the present time in the laptop's own zone.
    is_local = _STAMP_NAME.search(words) and re.search(r"\d:\d\d:(?!00(\.0+)?(?![.\d]))", value)
    is_clock = len(value) <= 40 and tells_time(value, now, _DAY_S if is_local else _CLOCK_S)
    return bool(is_timer or is_clock or is_token_name(name) or _TRY_NAME.search(words))


def _by_name(call: Call) -> dict[str, str]:
    """A name that a form repeats is numbered, as a list's items are in JSON."""
    values: dict[str, str] = {}
    for place, (name, value) in enumerate(call.values):
        values[f"{name}.{place}" if name in values else name] = value
    return values


def _is_redraft(text: str, later: str | None) -> bool:
    """Whether a long text has kept most of itself."""
    if later is None or len(text) < _MIN_DRAFT_CHARS:
        return False
    return (_common_start(text, later) + _common_start(text[::-1], later[::-1])) * 2 > len(text)


def _common_start(one: str, other: str) -> int:
    return sum(takewhile(bool, map(eq, one, other)))
