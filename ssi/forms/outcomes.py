"""What a site's reply says about a submission. No reply proves that it was saved, so no note says so."""

from dataclasses import replace

from artour_core.browsing.tokens import TOKEN_NAMES
from artour_core.hypertext.forms.accounts import is_sign_in_page, signed_in
from artour_core.hypertext.forms.data_remarks import remarks_in_text
from artour_core.hypertext.forms.json_bodies import json_of
from artour_core.hypertext.forms.matching import matches
from artour_core.hypertext.forms.page_remarks import errors_in_forms, remarks_in_page
from artour_core.hypertext.forms.pages import Page
from artour_core.hypertext.forms.remarks import Remarks
from artour_core.hypertext.forms.submissions import Submission
from ssi.forms.hops import Landing
from wire_protocol.forms import FormCheck, Outcome

LOOK_FIRST = "It may have taken effect: look at the site before you send it again."
READS_LIKE_ERROR = f"The site's answer has a notice that reads like an error. {LOOK_FIRST}"


def classify(
    method: str,
    first_status: int,
    landing: Landing,
    submission: Submission | None,
    check: FormCheck | None,
    own_page: Page | None = None,
) -> tuple[Outcome, str, Remarks]:
    """Returns the state, what is wrong, and the site's words. `own_page` is the form's page as it was just before."""
    # After a 307 or a 308 the last request is still the submission itself.
    moved_on = landing.request.method != method
    if landing.page:
        remarks = remarks_in_page(landing.page, only_notices=moved_on)
        remarks = remarks.besides(remarks_in_page(own_page)) if own_page else remarks
        if own_page and landing.page.url == own_page.url:
            before = errors_in_forms(own_page)
            new = [each for each in errors_in_forms(landing.page) if each not in before]
            remarks = replace(remarks, errors=(*remarks.errors, *new, *remarks.complaints))
    else:
        sent = submission and (json_of(submission) or {each.name: each.value for each in submission.fields})
        remarks = remarks_in_text(landing.text, landing.response.headers.media_type, sent)
    return *_judge(moved_on, first_status, landing, submission, check, remarks), remarks


def _judge(
    moved_on: bool,
    first_status: int,
    landing: Landing,
    submission: Submission | None,
    check: FormCheck | None,
    remarks: Remarks,
) -> tuple[Outcome, str]:
    status, page = landing.response.status, landing.page
    if (
        status == 401
        or (remarks.as_errors() if 400 <= status < 500 else remarks).asks_to_sign_in
        or (page and _turned_to_sign_in(page, first_status != status, check))
    ):
        return "needs-sign-in", "The site asked you to sign in. Sign in, then send it again."
    if status >= 500:
        return "unknown", f"The site answered with an error (status {status}). {LOOK_FIRST}"
    if moved_on and status >= 400:
        return "unknown", f"The site led on to a page that gave status {status}. {LOOK_FIRST}"
    if moved_on and first_status == 301:
        return "unknown", f"The site said that the form's address has moved. {LOOK_FIRST}"
    if status >= 400:
        return "refused", f"The site refused it (status {status})."
    if not moved_on and status in (307, 308):
        return "failed", "The site asked for it to be sent to another address, and that was not done."
    if remarks.errors and remarks.confirms:
        return "unknown", f"The site reported both a success and an error. {LOOK_FIRST}"
    if remarks.errors:
        return "refused", "The site answered with an error."
    if not moved_on and page and submission and _came_back(page, submission):
        return "refused", "The site showed the form again, and did not move on."
    if remarks.is_unclear:
        return "unknown", f"The site answered only “false”. {LOOK_FIRST}"
    if remarks.complaints:
        return "unknown", READS_LIKE_ERROR
    is_whole_page = page and page.document.select_one("title") and not remarks.confirms
    if is_whole_page and not moved_on and submission and json_of(submission) is not None:
        return (
            "unknown",
            f"The site answered this script with a whole page, which may be a gateway's. {LOOK_FIRST}",
        )
    return "done", ""


def _turned_to_sign_in(page: Page, redirected: bool, check: FormCheck | None) -> bool:
    if check and check.sign_in.signed_in and not redirected and signed_in(page) is False:
        return True
    return is_sign_in_page(page)


def _came_back(page: Page, submission: Submission) -> bool:
    for found in matches(page.forms, submission):
        values = {name: each for name, each in found.submission.values.items() if name not in TOKEN_NAMES}
        shared = found.shared_names - TOKEN_NAMES
        if not shared:
            continue
        # A page about a conflict may keep few of the fields, but it keeps the text.
        longest = max(values, key=lambda name: sum(map(len, values[name])))
        keeps_text = any(
            each.name == longest and each.defaults == tuple(values[longest]) for each in found.form.controls
        )
        if len(shared) * 2 > len(values) or (keeps_text and len(shared) > 1):
            return True
    return False
