"""Whether a submission holds a password. In doubt it does, since such a submission is never stored."""

import re
from collections.abc import Callable
from html import unescape

from artour_core.hypertext.forms.pages import BUTTONS, CHOICES, Control, Form
from artour_core.hypertext.forms.submissions import Field, Submission, parse_submission

_PLAINLY = re.compile(
    r"pass(word|wd|phrase|code|wort)|kennwort|wachtwoord|contrase|motdepasse|(^|_)senha|(^|_)(pwd|psw|pswd)\d*$"
    # What single sign-on posts back is as good as a password.
    r"|^(samlresponse|id_token|wresult)$"
)
_PERHAPS = re.compile(
    r"(^|_)((user|login|new|old)?(pass|pw|pwd)|pin|otp|totp|secret|credentials?|mdp)\d*(_|$)"
)
# A key that has a string or a number for its value. The backslashes allow for JSON within a JSON string.
_JSON_KEY = re.compile(rb'"([^"\\]{1,100})\\?"\s{0,50}:\s{0,50}(?:\\?"(?!\\?")|\d)')
# The name of a filled field, in a form that is too large or too broken to parse.
_FIELD_NAME = re.compile(rb'(?:^|&)([\w%.-]{1,100})=[^&]|; name="([^"]{1,100})"\r\n\r\n[^\r]')
_OVERLAP_BYTES = 256
_MASKED_INPUT = re.compile(rb"""(?i)<input\s[^<>]{0,2000}?(?<![\w-])type\s*=\s*["']?password[^<>]*""")
_NAME = re.compile(rb"""(?i)\sname\s*=\s*(?:"([^"]+)|'([^']+)|([^\s"']+))""")


def has_password(
    submission: Submission, form: Form | None, is_masked: Callable[[str], bool] = lambda name: False
) -> bool:
    """Any body may be passed, JSON included.

    `form` is the one that made it, if that is known. `is_masked` tells the names of the site's password
    controls, and decides for fields that the form has no control for.
    """
    if form:
        submission = submission.in_encoding(form.encoding)
    controls: dict[str, list[Control]] = {}
    for control in form.controls if form else ():
        controls.setdefault(control.name, []).append(control)
    fields = submission.fields
    if any(field.value and field.name not in controls and is_masked(field.name) for field in fields):
        return True
    if submission.kind != "query":
        fields += parse_submission("GET", submission.url).fields
    if any(_is_password(field, controls.get(field.name, []), submission) for field in fields):
        return True
    # Scripts send JSON under any media type.
    return submission.kind != "multipart" and form is None and _text_has_password(submission)


def unusual_password_names(source: bytes) -> set[str]:
    """The names of password controls that would not give them away, those in templates and scripts included."""
    found = (_NAME.search(tag) for tag in _MASKED_INPUT.findall(source))
    names = {unescape(b"".join(each.groups(b"")).decode(errors="replace")) for each in found if each}
    return {name for name in names if not _names_password(name)}


def _is_password(field: Field, controls: list[Control], submission: Submission) -> bool:
    if field.filename is not None or not field.content.length:
        return False
    if any(
        each.kind == "password"
        or re.search("password|one-time-code", each.element.attr("autocomplete") or "")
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


def _text_has_password(submission: Submission) -> bool:
    tail = b""
    for chunk in submission.chunks():
        tail = tail[-_OVERLAP_BYTES:] + chunk
        names = {b"".join(each) for each in _FIELD_NAME.findall(tail)} if submission.kind == "opaque" else ()
        if _has_password_key(tail) or any(_names_password(name.decode(errors="replace")) for name in names):
            return True
    return False


def _has_password_key(json: bytes) -> bool:
    return any(_names_password(key.decode(errors="replace")) for key in set(_JSON_KEY.findall(json)))


def _names_password(name: str) -> bool:
    words = _words(name)
    return bool(_PLAINLY.search(words) or _PLAINLY.search(words.replace("_", "")) or _PERHAPS.search(words))


def _words(name: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", name).lower().strip("_")
