"""How a form differs from the copy that was filled in."""

import re
from datetime import date, timedelta
from itertools import pairwise

from artour_core.browsing.form_checks import digest, split_digests, visible_defaults
from artour_core.hypertext.forms.matching import Match, matches
from artour_core.hypertext.forms.pages import CHOICES, Form, Page
from artour_core.hypertext.forms.submissions import Submission
from wire_protocol.forms import FormCheck

type Changes = dict[str, tuple[str, ...]]

_TIME = r"\d{1,2}:\d\d(:\d\d)?( ?[AaPp][Mm])?"
_DATE = re.compile(rf"(\d{{1,4}})[-/.](\d\d?)[-/.](\d{{1,4}})([T ]{_TIME})?")


def find_form(page: Page | None, submission: Submission, check: FormCheck) -> Match | None:
    for found in matches(page.forms if page else (), submission):
        is_same_row = check.row_keys is None or (
            found.same_query and all(map(found.agrees_on, check.row_keys))
        )
        # A record that has become read-only keeps its fields and loses its button.
        can_be_sent = found.named_button or not check.named_button
        if (
            is_same_row
            and can_be_sent
            and len(found.shared_names) * 2 >= check.shared_names + bool(check.shared_names)
        ):
            return found
    return None


def changed_fields(found: Match, check: FormCheck, today: date) -> Changes:
    """The server's present values, wherever sending would overwrite something that the user has not seen.

    The user's own earlier form counts like anybody's: this one was filled in without its values.
    """
    digests = split_digests(check.defaults)
    pairs = set(zip(digests[::2], digests[1::2], strict=False))
    now, submitted = visible_defaults(found.form), found.submission.values
    unchanged = {name: pair for name in now if (pair := (digest(name), digest(*now[name]))) in pairs}
    # Among thousands of names two may share a digest, so only the pairs that no field accounts for are changes.
    outdated = {name_digest for name_digest, _ in pairs - set(unchanged.values())}
    clock_fields = _clock_fields(found.form, now, today)
    names, changes = found.form.names, {}
    for name in dict.fromkeys([*(control.name for control in found.form.controls), *submitted]):
        had_value, values = digest(name) in outdated, now.get(name, ())
        if name in unchanged or not (had_value or values) or (had_value and name in clock_fields):
            continue
        if name not in names or _trimmed(values) != _trimmed(submitted.get(name, ())):
            changes[name] = values
    return changes


def lasting(changes: Changes, loads: list[Form]) -> Changes:
    """Drops what is also new on each of several loads a moment apart, such as a clock or a random number."""
    steps = list(pairwise(map(visible_defaults, loads)))
    names = set.intersection(*(form.names for form in loads)) if changes else set()
    names_are_random = all(one.keys() != other.keys() for one, other in steps)
    return {
        name: values
        for name, values in changes.items()
        if any(one.get(name) == other.get(name) for one, other in steps)
        and (name in names or not names_are_random)
    }


def _trimmed(values: tuple[str, ...] | list[str]) -> list[str]:
    return [value.strip() for value in values if value.strip()]


def _clock_fields(form: Form, defaults: Changes, today: date) -> set[str]:
    """The fields that offer today's date and the time, in a form that is otherwise blank."""
    typed = {each.name for each in form.controls if each.kind not in CHOICES | {"number", "range", "color"}}
    texts = {name: values[0] for name, values in defaults.items() if name in typed}
    dates = {name for name, text in texts.items() if _is_about_today(text, today)}
    times = {name for name, text in texts.items() if re.fullmatch(_TIME, text)}
    return dates | times if dates and dates | times == texts.keys() else set()


def _is_about_today(text: str, today: date) -> bool:
    found = _DATE.fullmatch(text)
    # The site's time zone and its order of day and month are unknown.
    days = (today + timedelta(days=shift) for shift in (-1, 0, 1))
    return found is not None and any(
        sorted(map(int, found.groups()[:3])) == sorted((day.year, day.month, day.day)) for day in days
    )
