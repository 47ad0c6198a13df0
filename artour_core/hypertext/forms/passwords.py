"""Whether a submission holds a password. In doubt it does, since such a submission is never stored.

One is known by its control, by a name that the site has used for such a control, or by a usual name.
"""

import re

from artour_core.hypertext.forms.names import words_of
from artour_core.hypertext.forms.pages import Control
from artour_core.hypertext.forms.submissions import Field, Submission

_PLAINLY = re.compile(
    r"pass(word|wd|phrase|code|wort)|kennwort|wachtwoord|contrase|motdepasse|(^|_)senha|(^|_)(pwd|psw|pswd)\d*$"
    # What single sign-on posts back is as good as a password.
    r"|^(samlresponse|id_token|wresult)$"
)
_PERHAPS = re.compile(
    r"(^|_)((user|login|new|old)?(pass|pw|pwd)|pin|otp|totp|secret|credentials?|mdp)\d*(_|$)"
)
# In an address these are as likely a postcode or a mountain pass, unless a user is named beside them.
_EVERYDAY = re.compile(r"pin(_code)?|pass")
_USER = re.compile(r"user|login|account|mail|member|(^|_)(u|uid|usr|name|card)(_|$)")
# A key that has a string or a number for its value. The backslashes allow for JSON within a JSON string.
_JSON_KEY = re.compile(rb'"([^"\\]{1,100})\\?"\s{0,50}:\s{0,50}(?:\\?"(?!\\?")|\d)')
# The name of a filled field, in a form that is too large or too broken to parse.
_FIELD_NAME = re.compile(rb'(?:^|&)([\w%.-]{1,100})=[^&]|; name="([^"]{1,100})"\r\n\r\n[^\r]')
_OVERLAP_BYTES = 256


def is_password(field: Field, controls: list[Control], submission: Submission) -> bool:
    if field.filename is not None or not field.content.length:
        return False
    if any(
        each.kind == "password"
        or re.search("password|one-time-code", each.element.attr("autocomplete") or "")
        for each in controls
    ):
        return True
    if any(each.visible for each in controls):
        # The page shows it, so "pass" is likelier to be a test result. A script may still mask a "password".
        return bool(_PLAINLY.search(words_of(field.name)))
    if submission.kind == "query" and _is_everyday_word(field.name, submission):
        return False
    value = field.value or ""
    return (
        names_password(field.name)
        or (field.name == "p" and "u" in submission.values)
        or (value.startswith(("{", "[")) and _has_password_key(value.encode()))
    )


def text_has_password(submission: Submission) -> bool:
    tail = b""
    for chunk in submission.chunks():
        tail = tail[-_OVERLAP_BYTES:] + chunk
        names = {b"".join(each) for each in _FIELD_NAME.findall(tail)} if submission.kind == "opaque" else ()
        if _has_password_key(tail) or any(names_password(name.decode(errors="replace")) for name in names):
            return True
    return False


def _is_everyday_word(name: str, submission: Submission) -> bool:
    return bool(_EVERYDAY.fullmatch(words_of(name))) and not any(
        _USER.search(words_of(other)) for other in submission.values
    )


def _has_password_key(json: bytes) -> bool:
    return any(names_password(key.decode(errors="replace")) for key in set(_JSON_KEY.findall(json)))


def names_password(name: str) -> bool:
    words = words_of(name)
    return bool(_PLAINLY.search(words) or _PLAINLY.search(words.replace("_", "")) or _PERHAPS.search(words))
