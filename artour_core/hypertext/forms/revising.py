"""Turns what an editor sent into a revision of the original submission, in which untouched fields keep their bytes."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import islice

from artour_core.hypertext.forms.filling import untouched_values
from artour_core.hypertext.forms.pages import BUTTONS, CHOICES, Form
from artour_core.hypertext.forms.spans import Span
from artour_core.hypertext.forms.submissions import Field, Submission

EXTRA = "artour-extra:"
"""Starts the name of a control that the editor adds, for a field that the page has no control for."""
REMOVE_FILE = "artour-remove-file"
"""Its values are places among the submission's files."""
_OURS = (EXTRA, REMOVE_FILE)


@dataclass(frozen=True)
class Layout:
    """Where an editor shows each of a submission's values."""

    submission: Submission
    form: Form | None
    """As it is once it has been filled in. None for a plain list of fields."""

    @property
    def in_page(self) -> dict[str, list[str]]:
        return untouched_values(self.form) if self.form else {}

    @property
    def button_names(self) -> set[str]:
        controls = self.form.controls if self.form else []
        names = {each.name for each in controls if each.kind in BUTTONS and each.name}
        prefixes = {f"{each.name}." if each.name else "" for each in controls if each.kind == "image"}
        return (names | {prefix + axis for prefix in prefixes for axis in "xy"}) - self.in_page.keys()

    @property
    def pressed(self) -> dict[str, list[str]]:
        return {
            name: self.submission.values[name] for name in self.button_names & self.submission.values.keys()
        }

    @property
    def extras(self) -> list[Field]:
        """Text fields that the page has no place for, such as rows that a script added."""
        room = Counter((name, value) for name, values in self.in_page.items() for value in values)
        buttons, extras = self.button_names, []
        for field in self.submission.fields:
            if field.value is not None and field.head and field.name not in buttons:
                room[field.name, field.value] -= 1
                if room[field.name, field.value] < 0:
                    extras.append(field)
        return extras

    @property
    def files(self) -> list[Field]:
        return [field for field in self.submission.fields if field.filename is not None]


def revise(layout: Layout, edit: Submission) -> Submission:
    """Raises ValueError for a value that the original's format cannot carry."""
    texts = _changed_texts(layout, edit) | _changed_button(layout, edit)
    return _with_files(with_texts(layout.submission, texts), layout.files, edit)


def rebase(submission: Submission, old: Form | None, fresh: Form) -> Submission:
    """Whatever the user left alone in the old form takes its value from the fresh one, as do its guards."""
    now = untouched_values(fresh)
    if old is None:
        return with_texts(submission, {name: now[name] for name in fresh.hidden if name in now})
    before, mine = untouched_values(old), submission.values
    return with_texts(
        submission, {name: now[name] for name in now if mine.get(name, []) == before.get(name, [])}
    )


def with_texts(submission: Submission, texts: Mapping[str, list[str]]) -> Submission:
    """Gives these names these values. Each takes the place of an earlier one, or else follows the last."""
    left = {name: iter(values) for name, values in texts.items()}
    places = Counter(field.name for field in submission.fields if field.value is not None)
    fields: list[Field] = []
    for field in submission.fields:
        if field.value is None or field.name not in left:
            fields.append(field)
            continue
        places[field.name] -= 1
        fields += [
            field if value == field.value else submission.text_field(field.name, value)
            for value in islice(left[field.name], 1 if places[field.name] else None)
        ]
    fields += [submission.text_field(name, value) for name, values in left.items() for value in values]
    return submission.with_fields(fields)


def _changed_texts(layout: Layout, edit: Submission) -> dict[str, list[str]]:
    in_page, buttons = layout.in_page, layout.button_names
    extras: dict[str, list[str]] = {}
    for field in layout.extras:
        extras.setdefault(field.name, []).append(field.value or "")
    # Only a choice can be taken back by sending nothing. Any other control was switched off by a script.
    choices = {each.name for each in layout.form.controls if each.kind in CHOICES} if layout.form else set()
    changed = {}
    for name in dict.fromkeys([*in_page, *extras, *edit.values]):
        if name.startswith(_OURS) or name in buttons or name == "_charset_":
            continue
        shown, listed = in_page.get(name, []), extras.get(name, [])
        typed = edit.values.get(name, [] if name in choices else shown)
        relisted = edit.values.get(EXTRA + name, listed)
        if name not in in_page:
            # The page's scripts have made this control again, blank or with the value that it had.
            known = {"", *listed}
            typed = [value for value in typed if value not in known]
        if (typed, relisted) != (shown, listed):
            changed[name] = typed + relisted
    return changed


def _changed_button(layout: Layout, edit: Submission) -> dict[str, list[str]]:
    names = sorted(layout.button_names)
    is_pressed = any(name in edit.values for name in names)
    return {name: edit.values.get(name, []) for name in names} if is_pressed else {}


def _with_files(submission: Submission, files: list[Field], edit: Submission) -> Submission:
    removed = edit.values.get(REMOVE_FILE, [])
    replacements = {
        id(file): [submission.file_field(file.name, "", "", Span.of(b""))]
        for place, file in enumerate(files)
        if str(place) in removed
    }
    uploads: dict[str, list[Field]] = {}
    for field in edit.fields:
        if field.filename is not None:
            uploads.setdefault(field.name.removeprefix(EXTRA), []).append(field)
    added: list[Field] = []
    for name, chosen in uploads.items():
        new = [
            [submission.file_field(name, each.filename, each.content_type, each.content)]
            if each.filename
            else []
            for each in chosen
        ]
        old = [file for file in files if file.name == name]
        together = [field for each in new for field in each]
        if len(old) == len(new):
            replacements |= {id(file): each for file, each in zip(old, new, strict=True) if each}
        elif old and together:
            replacements |= {id(file): [] for file in old} | {id(old[0]): together}
        else:
            added += together
    kept = [each for field in submission.fields for each in replacements.get(id(field), [field])]
    return submission.with_fields(kept + added)
