"""Whether a submission holds a password or a payment card. One that does is never stored."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from html import unescape
from typing import Literal

from artour_core.hypertext.forms import cards, passwords
from artour_core.hypertext.forms.pages import BUTTONS, CHOICES, Control, Form
from artour_core.hypertext.forms.submissions import Submission, parse_submission

_MASKED_INPUT = re.compile(rb"""(?i)<input\s[^<>]{0,2000}?(?<![\w-])type\s*=\s*["']?password[^<>]*""")
_CARD_INPUT = re.compile(rb"(?i)<input\s[^<>]{0,2000}?\bcc-(?:number|csc)[^<>]*")
_NAME = re.compile(rb"""(?i)\sname\s*=\s*(?:"([^"]+)|'([^']+)|([^\s"']+))""")
_CARD_MARK = "card:"


@dataclass(frozen=True)
class Secret:
    """The reason why a submission cannot be stored, with the rest of what the user typed into it."""

    kind: Literal["password", "card"]
    typed: tuple[tuple[str, str], ...] = ()
    """The label and the text of each field that is safe to show again."""

    @property
    def noun(self) -> str:
        return "password" if self.kind == "password" else "card number or security code"


def secret_in(
    submission: Submission, form: Form | None, is_noted: Callable[[str], bool] = lambda name: False
) -> Secret | None:
    """Any body may be passed, JSON included.

    `form` is the one that made it, if that is known. `is_noted` tells whether the site's pages have had a name among
    their `names_to_note`, and decides for fields that the form has no control for.
    """
    if form:
        submission = submission.in_encoding(form.encoding)
    controls: dict[str, list[Control]] = {}
    for control in form.controls if form else ():
        controls.setdefault(control.name, []).append(control)
    only_choices = {
        name for name, own in controls.items() if all(each.kind in CHOICES | BUTTONS for each in own)
    }
    in_address = parse_submission("GET", submission.url).fields if submission.kind != "query" else ()
    card_fields, password_fields = cards.parts_of_split_card(submission.fields), []
    for field in submission.fields + in_address:
        own = controls.get(field.name, [])
        if field.name in only_choices:
            continue
        if cards.is_card_field(field, own, lambda name: is_noted(_CARD_MARK + name)):
            card_fields.append(field)
        elif passwords.is_password(field, own, submission) or (
            field.value and not own and is_noted(field.name)
        ):
            password_fields.append(field)
    # Scripts send JSON under any media type.
    is_text = submission.kind != "multipart" and form is None
    is_fieldless = is_text and _has_no_fields(submission)
    has_card = bool(card_fields) or (is_fieldless and cards.text_has_card(submission))
    if not (has_card or password_fields or (is_text and passwords.text_has_password(submission))):
        return None
    hidden = {each.value for each in password_fields}
    hidden |= {each.value for each in card_fields if not re.search(r"[^\W\d]{2}", each.value or "")}
    # Without the form, any other field could be a second password.
    may_show = form is not None or (has_card and not password_fields and not is_fieldless)
    return Secret(
        "card" if has_card else "password", _typed(submission, controls, hidden) if may_show else ()
    )


def names_to_note(source: bytes) -> set[str]:
    """Finds the secret controls whose names may not give them away, those in templates and scripts included."""
    masked = {name for name in _names_of(_MASKED_INPUT, source) if not passwords.names_password(name)}
    return masked | {_CARD_MARK + name for name in _names_of(_CARD_INPUT, source)}


def _names_of(tags: re.Pattern[bytes], source: bytes) -> set[str]:
    found = (_NAME.search(tag) for tag in tags.findall(source))
    return {unescape(b"".join(each.groups(b"")).decode(errors="replace")) for each in found if each}


def _has_no_fields(submission: Submission) -> bool:
    """JSON, XML or prose that is sent under a form's media type is parsed into fields that mean nothing."""
    if submission.kind == "query" or not submission.fields:
        return submission.kind == "opaque"
    first = submission.fields[0]
    return first.name.startswith(("{", "[", "<")) or not first.head.endswith(b"=")


def _typed(
    submission: Submission, controls: dict[str, list[Control]], hidden: set[str | None]
) -> tuple[tuple[str, str], ...]:
    shown_by_name = {
        name: [each for each in own if each.visible and each.kind not in BUTTONS]
        for name, own in controls.items()
    }
    typed = []
    for field in submission.fields:
        shown = shown_by_name.get(field.name)
        if field.value and field.value not in hidden and (shown or not controls):
            label = shown[0].label if shown else ""
            typed.append((label or field.name, cards.without_card_numbers(field.value)))
    return tuple(typed)
