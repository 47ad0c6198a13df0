"""What a site says of a submission in a reply that is no page: JSON, XML or a few words.

A reply often holds the record that was saved, and a record may itself be about an error. So an error is looked for
only in the reply's wrappers, such as `data` and `result`, and never among the values that were sent.
"""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from html import unescape

from artour_core.hypertext.forms.accounts import is_sign_in_url
from artour_core.hypertext.forms.json_bodies import leaves_of
from artour_core.hypertext.forms.names import words_of
from artour_core.hypertext.forms.page_remarks import remarks_in_page
from artour_core.hypertext.forms.pages import parse_page
from artour_core.hypertext.forms.remarks import BAD_NAME, Remarks, is_short_complaint
from artour_core.hypertext.forms.script_remarks import markup_in_script, remarks_in_script

type Sent = dict[str, list[object]]
"""The values of a request, under their keys, from any depth."""

_MAX_DEPTH = 4
_MAX_BATCH = 100
_XML_HEAD_CHARS = 1500
# Some sites put this before their JSON, so that it cannot be run as a script.
_GUARD = re.compile(r"\A\ufeff?\s*(\)\]\}',?|for ?\(;;\);|while ?\(1\);)?")
_WRAPPERS = ("data", "result", "results", "response", "responses", "method_responses", "meta", "status", "d")
_FAULT_KEY = re.compile(
    r"((user|field|form|validation|has|is)_)?errors?|err(no|_?code)?|error_(code|message|messages)|exception|fault"
    r"|not_(created|updated|destroyed)"
)
_SUCCESS_KEYS = ("success", "is_success", "successful", "succeeded", "ok", "saved")
_STATE_KEYS = ("status", "stat", "result", "outcome", "type", "level")
_CODE_KEYS = ("code", "status", "status_code", "statuscode")
_MESSAGE_KEYS = (
    "message",
    "msg",
    "errmsg",
    "detail",
    "description",
    "reason",
    "text",
    "info",
    "error_description",
)
_FAILED = re.compile("error|fail(ed|ure)?|invalid|denied|rejected|forbidden|unauthori[sz]ed|conflict|ko|nok")
_NO_FAULT = re.compile(r"(?i)|null|none|false|0+|200|ok|success|\[\]|\{\}")
_OWN_ID = re.compile(r"(?!request_|trace_|correlation_|account_|client_mutation_)(\w+_)?(id|uuid|pk)")
_XML_FAULT = re.compile(
    r"""(?i)<(\w+:)?(fault|error)(\s[^<>]*[^<>/])?>\s*(?!\s|</|0<|false<)"""
    r"""|(status|stat|result|class)(>\s*|=["'])(error|fail(ed|ure)?)\b"""
)


def remarks_in_text(text: str, media_type: str, sent: object = None) -> Remarks:
    """`sent` is the request's JSON, or its fields."""
    with suppress(ValueError, RecursionError):
        value = json.loads(_GUARD.sub("", text, count=1))
        if value is False or value == {"result": False}:
            return Remarks(is_unclear=True)
        if not isinstance(value, str):
            return _in_json(value, _by_key(sent, {}), 0)
        text = value
    if "javascript" in media_type:
        said, markup = remarks_in_script(text), markup_in_script(text)
        if said.errors or said.confirms or not markup:
            return said
        return remarks_in_page(parse_page(markup.encode(), "text/html; charset=utf-8", "about:blank"))
    if "xml" in media_type:
        found = _XML_FAULT.search(text[:_XML_HEAD_CHARS])
        return Remarks((unescape(re.sub("<[^<>]*>", " ", text)),)) if found else Remarks()
    return Remarks((text,)) if is_short_complaint(text.strip()) else Remarks()


def _by_key(value: object, sent: Sent) -> Sent:
    if isinstance(value, dict):
        for key, each in value.items():
            sent.setdefault(key, []).append(each)
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            _by_key(each, sent)
    return sent


def _in_json(value: object, sent: Sent, depth: int) -> Remarks:
    if isinstance(value, list) and value[:1] == ["error"] and depth:
        return Remarks((*_texts(value[1:2]), ""))
    if isinstance(value, list) and depth <= _MAX_DEPTH:
        # A batch of calls has a reply for each.
        return _of_batch(
            [_in_json(each, sent, depth) for each in value[:_MAX_BATCH] if isinstance(each, dict | list)]
        )
    if not isinstance(value, dict) or depth > _MAX_DEPTH:
        return Remarks()
    own = {words_of(key): each for key, each in value.items() if each not in sent.get(key, ())}
    has_id = "jsonrpc" not in value and any(_OWN_ID.fullmatch(words_of(key)) and value[key] for key in value)
    if has_id and depth and own.get("success") is not False:
        return Remarks()
    has_echo = any(
        isinstance(each, str) and words_of(key) not in own and not _OWN_ID.fullmatch(words_of(key))
        for key, each in value.items()
    )
    said = _in_object(own, is_record=has_id and has_echo)
    data = own.get("data")
    results = list(data.values()) if "query" in sent and isinstance(data, dict) else []
    if results:
        inner = _of_batch([_in_json(each, sent, depth + 1) for each in results])
    else:
        wrapped = [each for key, each in own.items() if not has_id and (key in _WRAPPERS or len(value) == 1)]
        found = (_in_json(each, sent, depth + 1) for each in wrapped)
        inner = next((each for each in found if each.errors), Remarks())
    if said.errors and any(results) and not inner.errors:
        # GraphQL has run the mutation, and failed on a part of what it was to return.
        return Remarks(said.errors, confirms=True)
    return said if said.errors or said.is_signed_out or not inner.errors else inner


def _in_object(own: dict[str, object], *, is_record: bool) -> Remarks:
    """A record's `status` or `message` is its own, and says nothing of the request."""
    faults = [each for key, each in own.items() if _FAULT_KEY.fullmatch(key) and _has_fault(each)]
    verdicts = [own[key] not in (False, "false") for key in _SUCCESS_KEYS if own.get(key) is not None]
    about = {} if is_record else own
    states = [str(about.get(key)).lower() for key in _STATE_KEYS]
    codes = [int(text) for key in _CODE_KEYS if re.fullmatch(r"-?\d{1,3}", text := str(about.get(key)))]
    messages = tuple(each for key in _MESSAGE_KEYS if isinstance(each := about.get(key), str))
    is_accepted = any(verdicts) or "ok" in states or "success" in states
    is_refusal = (
        not all(verdicts)
        or any(map(_FAILED.fullmatch, states))
        or any(code < 0 or 400 <= code < 600 for code in codes)
        or BAD_NAME.search(words_of(str(own.get("typename"))).rpartition("_")[2])
        or (not is_accepted and any(map(is_short_complaint, messages)))
    )
    targets = [
        each for key in ("redirect", "redirect_url", "location") if isinstance(each := about.get(key), str)
    ]
    is_signed_out = 401 in codes or any(map(is_sign_in_url, targets))
    if faults or is_refusal:
        is_signed_out |= any(text.lower() == "unauthenticated" for _, text in leaves_of(faults))
        return Remarks((*_texts(faults or own.get("data")), *messages, ""), is_signed_out=is_signed_out)
    for key in ("exec", "script", "js", "eval"):
        if isinstance(script := own.get(key), str):
            return remarks_in_script(script)
    return Remarks((), messages[:1], is_accepted, is_signed_out=is_signed_out)


def _has_fault(value: object) -> bool:
    """Many replies always have a key for errors, and leave it empty."""
    return not all(_NO_FAULT.fullmatch(text) for _, text in leaves_of(value))


def _of_batch(parts: list[Remarks]) -> Remarks:
    """If only some of its calls failed, sending it again would repeat the others."""
    errors = tuple(words for each in parts for words in each.errors)
    confirms = bool(errors) and any(each.confirms or not each.errors for each in parts)
    return Remarks(
        errors, confirms=confirms, is_signed_out=bool(parts) and all(each.is_signed_out for each in parts)
    )


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        named = [value[key] for key in _MESSAGE_KEYS if isinstance(value.get(key), str)]
        yield from _texts(named or list(value.values()))
    elif isinstance(value, list):
        for each in value[:20]:
            yield from _texts(each)
