"""Matches the forms of a lighter page to those that the site served."""

from artour_core.browsing.form_checks import digest_of_defaults, sign_in_of
from artour_core.browsing.served_forms import ServedForm, ServedForms
from artour_core.hypertext.forms.pages import Form, Page, parse_page


def note_of_served_forms(served: Page, html: str) -> str:
    """What to put at the end of `html`. It is empty if no form there writes."""
    made = parse_page(html.encode(), "text/html; charset=utf-8", served.url).forms if "<form" in html else []
    writing = [form for form in made if any(form.target(each)[0] == "POST" for each in [None, *form.buttons])]
    forms = {}
    for form in writing:
        original = max(served.forms, key=lambda each: _likeness(form, each), default=None)
        if original and 2 * len(form.names & original.names) >= len(form.names):
            forms[form.index] = ServedForm(digest_of_defaults(original), sorted(form.names - original.names))
    return ServedForms(sign_in_of(served, ""), forms).as_note() if writing else ""


def _likeness(form: Form, other: Form) -> tuple[int, bool, int]:
    """The rows of a list often have forms that differ only in their addresses or hidden fields."""
    return (
        len(form.names & other.names),
        form.action == other.action,
        len(form.hidden.items() & other.hidden.items()),
    )
