"""A submission in its page's words, which are those that its user saw."""

import re
from functools import cached_property

from artour_core.browsing.tokens import is_token_name
from artour_core.hypertext.forms.filling import option_value
from artour_core.hypertext.forms.pages import BUTTONS, CHOICES, Control, Form
from artour_core.hypertext.forms.submissions import Field, Submission
from csi.queue.entries import Typed

MAX_TYPED_CHARS = 20_000
_MAX_LISTED = 200
_MAX_NAME_CHARS = 100
_HEADLINE_VALUES = 3
_HEADLINE_VALUE_CHARS = 60
_IDENTIFIER = re.compile(r"(?=[^\d]*\d)[\w+/=-]{20,}", re.ASCII)


class Labels:
    """`forms` are copies of one form. Where they differ, the first counts."""

    def __init__(self, *forms: Form) -> None:
        self._forms = forms

    def label_of(self, name: str) -> str:
        controls = self._controls.get(name, [])
        if controls and controls[0].kind in BUTTONS:
            return "Button pressed"
        # Of several controls with one name, each is labelled with its own value.
        return controls[0].label if len(controls) == 1 and controls[0].label else name

    def words_for(self, name: str, value: str) -> str:
        """What the page calls a choice or a button, whose value is often only a number."""
        return self._captions.get((name, value)) or value

    def is_technical(self, field: Field) -> bool:
        """Whether it is the page's own business, and nothing that a user typed or chose."""
        controls, value = self._controls.get(field.name), field.value or ""
        if not controls:
            is_click = bool(self._forms and re.search(r"(^|\.)[xy]$", field.name))
            return is_click or is_token_name(field.name) or bool(_IDENTIFIER.fullmatch(value))
        if any(each.visible for each in controls):
            return controls[0].kind in BUTTONS
        # A rich editor keeps its text in a hidden control.
        return self._is_untouched(field) or not re.match(r"(?![\[{]).*\w \w", value[:1000], re.DOTALL)

    def typed_in(self, submission: Submission) -> Typed:
        fields = [
            each for each in submission.fields if (each.value or "").strip() and not self.is_technical(each)
        ]
        values, room = [], MAX_TYPED_CHARS
        for field in fields[:_MAX_LISTED]:
            if room > 0:
                text = self._words_of(field, room)
                values.append((_cut(self.label_of(field.name), _MAX_NAME_CHARS), text))
                room -= len(text)
        files = [_cut(each.filename, _MAX_NAME_CHARS) for each in submission.fields if each.filename]
        return Typed(self._headline(fields), values, files[:_MAX_LISTED])

    def _headline(self, fields: list[Field]) -> str:
        """What the user changed tells one form from the next, and text does so better than a choice."""

        def rank(field: Field) -> tuple[bool, bool]:
            return self._is_untouched(field), self._first_kind(field) in CHOICES

        def words(field: Field) -> str:
            text = " ".join(self._words_of(field, _HEADLINE_VALUE_CHARS).split())
            return _cut(self.label_of(field.name), _HEADLINE_VALUE_CHARS) if text == "Yes" else text

        telling = [each for each in fields if not all(rank(each))] or fields
        return " · ".join(map(words, sorted(telling, key=rank)[:_HEADLINE_VALUES]))

    def _words_of(self, field: Field, max_chars: int) -> str:
        return _cut(self.words_for(field.name, field.value or "").strip(), max_chars)

    def _first_kind(self, field: Field) -> str:
        return next((each.kind for each in self._controls.get(field.name, ())), "")

    def _is_untouched(self, field: Field) -> bool:
        return (field.name, field.value) in self._defaults

    @cached_property
    def _defaults(self) -> set[tuple[str, str]]:
        return {
            (name, value) for name, own in self._controls.items() for each in own for value in each.defaults
        }

    @cached_property
    def _controls(self) -> dict[str, list[Control]]:
        controls: dict[str, list[Control]] = {}
        for form in reversed(self._forms):
            own: dict[str, list[Control]] = {}
            for control in form.controls:
                own.setdefault(control.name, []).append(control)
            controls |= own
        return controls

    @cached_property
    def _captions(self) -> dict[tuple[str, str], str]:
        captions: dict[tuple[str, str], str] = {}
        for control in (each for form in self._forms for each in form.controls):
            name, value = control.name, control.element.attr("value")
            if control.kind == "select":
                options = control.element.select("option")
                captions |= {(name, option_value(each)): each.text.strip() for each in options}
            elif control.kind in ("checkbox", "radio"):
                is_alone = len(self._controls[name]) == 1
                captions[name, "on" if value is None else value] = "Yes" if is_alone else control.label
            elif control.kind in BUTTONS:
                captions[name, value or ""] = control.label
        return captions


def _cut(text: str, max_chars: int) -> str:
    # JSON can hold half of a surrogate pair, which cannot be stored.
    return text[:max_chars].encode(errors="replace").decode() + "…" * (len(text) > max_chars)
