"""Whether a submission holds a password. In doubt it does, since such a submission is never stored."""

import re

from hypertext.forms.pages import BUTTONS, CHOICES, Control, Form
from hypertext.forms.submissions import Field, Submission, parse_submission

_PLAINLY = re.compile(
    r"pass(word|wd|phrase|code|wort)|kennwort|wachtwoord|contrase|motdepasse|(^|_)senha|(^|_)(pwd|psw|pswd)\d*$"
)
_PERHAPS = re.compile(
    r"(^|_)((user|login|new|old)?(pass|pw|pwd)|pin|otp|totp|secret|credentials?|mdp)\d*(_|$)"
)
# A key that has a string or a number for its value. The backslashes allow for JSON within a JSON string.
_JSON_KEY = re.compile(rb'"([^"\\]{1,100})\\?"\s{0,50}:\s{0,50}(?:\\?"(?!\\?")|\d)')
_JSON_OVERLAP_BYTES = 256


def has_password(submission: Submission, form: Form | None) -> bool:
    """`form` is the one that made it, if that is known. Any body may be passed, JSON included."""
    if form:
        submission = submission.in_encoding(form.encoding)
    controls: dict[str, list[Control]] = {}
    for control in form.controls if form else ():
        controls.setdefault(control.name, []).append(control)
    fields = submission.fields
    if submission.kind != "query":
        fields += parse_submission("GET", submission.url).fields
    if any(_is_password(field, controls.get(field.name, []), submission) for field in fields):
        return True
    # Scripts send JSON under any media type.
    return submission.kind != "multipart" and form is None and _json_has_password(submission)


def _is_password(field: Field, controls: list[Control], submission: Submission) -> bool:
    if field.filename is not None or not field.content.length:
        return False
    if any(
        each.kind == "password" or "password" in (each.element.attr("autocomplete") or "")
        for each in controls
    ):
        return True
    if controls and all(each.kind in CHOICES | BUTTONS for each in controls):
        return False
    if any(each.visible for each in controls):
        # The page shows it, so "pass" is likelier to be a test result. A script may still mask a "password".
        return bool(_PLAINLY.search(_words(field.name)))
    value = field.value or ""
    return (
        _names_password(field.name)
        or (field.name == "p" and "u" in submission.values)
        or (value.startswith(("{", "[")) and _has_password_key(value.encode()))
    )


def _json_has_password(submission: Submission) -> bool:
    tail = b""
    for chunk in submission.chunks():
        tail = tail[-_JSON_OVERLAP_BYTES:] + chunk
        if _has_password_key(tail):
            return True
    return False


def _has_password_key(json: bytes) -> bool:
    return any(_names_password(key.decode(errors="replace")) for key in set(_JSON_KEY.findall(json)))


def _names_password(name: str) -> bool:
    words = _words(name)
    return bool(_PLAINLY.search(words) or _PLAINLY.search(words.replace("_", "")) or _PERHAPS.search(words))


def _words(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name).lower().strip("_")
