"""Which of a page's forms made a submission, judged from the request alone."""

from collections.abc import Iterable
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

from artour_core.hypertext.forms.pages import Control, Form
from artour_core.hypertext.forms.submissions import Submission


@dataclass(frozen=True, slots=True)
class Match:
    form: Form
    button: Control | None
    """None if the form has no button that could have made this request, as when a script submits it."""
    submission: Submission
    """Read in the form's encoding."""
    same_path: bool
    same_query: bool

    @property
    def shared_names(self) -> set[str]:
        return self.form.names & self.submission.values.keys()

    @property
    def named_button(self) -> bool:
        return self.button is not None and bool(self.button.name)

    @property
    def is_whole(self) -> bool:
        """Whether it has every name that the form always sends, and no other. A link to the action has not."""
        unknown = self.submission.values.keys() - self.form.names
        if self.button and self.button.kind == "image":
            unknown = {name for name in unknown if name.rpartition(".")[2] not in ("x", "y")}
        return _always_sent(self.form) <= self.shared_names and not unknown

    def agrees_on(self, hidden_name: str) -> bool:
        return self.form.hidden.get(hidden_name) in self.submission.values.get(hidden_name, ())


def match(forms: Iterable[Form], submission: Submission) -> Match | None:
    return next(iter(matches(forms, submission)), None)


def matches(forms: Iterable[Form], submission: Submission) -> list[Match]:
    """The forms that could have made it, likeliest first."""
    readings: dict[str, Submission] = {}
    found = []
    for form in forms:
        if form.encoding not in readings:
            readings[form.encoding] = submission.in_encoding(form.encoding)
        if candidate := _candidate(form, readings[form.encoding]):
            found.append(candidate)
    return sorted(found, key=_likelihood, reverse=True)


def _candidate(form: Form, submission: Submission) -> Match | None:
    pressed = [button for button in form.buttons if _was_pressed(button, submission)]
    unnamed = [button for button in form.buttons if not button.name]
    ways = [
        Match(form, button, submission, *_same_address(form.target(button)[1], submission))
        for button in [*pressed, *unnamed, None]
        if form.target(button)[0] == submission.method
    ]
    best = max(ways, key=lambda way: (way.same_path, way.same_query), default=None)
    if best is None or submission.kind == "opaque":
        return None
    if best.same_path:
        return best if best.shared_names or not (_always_sent(form) and submission.fields) else None
    # A script may have set the action. Then only the form's whole set of names is evidence enough.
    expected = _always_sent(form)
    return best if len(expected) > 1 and expected <= best.shared_names else None


def _was_pressed(button: Control, submission: Submission) -> bool:
    if button.kind == "image":
        return (f"{button.name}.x" if button.name else "x") in submission.values
    values = submission.values.get(button.name, [])
    # With no value of its own, an input sends the browser's word for "Submit".
    return bool(values) and (button.element.attr("value") is None or button.defaults[0] in values)


def _same_address(action: str, submission: Submission) -> tuple[bool, bool]:
    ours, theirs = urlsplit(action), urlsplit(submission.url)
    same_path = ours.hostname == theirs.hostname and unquote(ours.path or "/") == unquote(theirs.path or "/")
    # A GET form replaces its action's query.
    return same_path, same_path and (
        submission.kind == "query" or unquote(ours.query) == unquote(theirs.query)
    )


def _always_sent(form: Form) -> set[str]:
    optional = ("checkbox", "radio", "select", "submit", "image", "reset", "button")
    return {
        each.name for each in form.controls if each.name and not each.disabled and each.kind not in optional
    }


def _likelihood(found: Match) -> tuple[bool, int, bool, int, bool]:
    shared = found.shared_names
    return (
        found.same_path,
        len(shared) - len(_always_sent(found.form) - shared),
        found.same_query,
        sum(
            name in shared and value in found.submission.values[name]
            for name, value in found.form.hidden.items()
        ),
        found.named_button,
    )
