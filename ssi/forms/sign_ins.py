"""Whether a form would go out under the sign-in that it was filled in under.

No general test proves that two sign-ins are one user's. So a form goes unasked only when neither the page nor
the cookies show a change, and new cookies under the same account words cost the user one click.
"""

from msgspec.structs import replace

from artour_core.browsing.form_checks import sign_in_cookies, sign_in_of, split_digests
from artour_core.hypertext.forms.accounts import has_sign_in_form, is_sign_in_page
from ssi.forms.hops import Landing
from wire_protocol.forms import NEW_COOKIES, FormCheck, SignIn, Verdict

_LAPSED = Verdict(
    "needs-sign-in", "Not sent: you are no longer signed in. Sign in, then send it.", checked=True
)
_OTHER_ACCOUNT = Verdict(
    "needs-sign-in",
    "Not sent: the site shows another account than when you filled this in. Send it under the present one?",
    checked=True,
    confirm="other_sign_in",
)
_NEW_COOKIES = replace(NEW_COOKIES, checked=True)


def sign_in_objection(
    check: FormCheck, landing: Landing, form_is_there: bool, cookies_sent: str, cookies_left: str
) -> Verdict | None:
    """`cookies_sent` went with the request for the page, and `cookies_left` are those after its reply."""
    before = check.sign_in
    now = sign_in_of(landing.page, cookies_sent) if landing.page else SignIn()
    old, sent = set(split_digests(before.cookies)), set(sign_in_cookies(cookies_sent))
    if (before.signed_in and now.signed_in is False) or (
        not form_is_there and _asks_to_sign_in(landing, now)
    ):
        return _LAPSED
    if check.other_sign_in or (before.signed_in is False and now.signed_in is False):
        return None
    # An error page often has no header, and so says nothing about the account.
    if (form_is_there or now.signed_in) and (now.signed_in, now.account) != (
        before.signed_in,
        before.account,
    ):
        return _OTHER_ACCOUNT
    # With no sign-out control to go by, a cookie that came or was withdrawn may be all there is to see.
    unexplained = not before.signed_in and (sent != old or len(sign_in_cookies(cookies_left)) < len(sent))
    return _NEW_COOKIES if (unexplained or not old <= sent) and not check.signed_in_again else None


def _asks_to_sign_in(landing: Landing, now: SignIn) -> bool:
    page, status = landing.page, landing.response.status
    if now.signed_in:
        return False
    return status in (401, 403) or bool(
        page and (is_sign_in_page(page) or (status < 400 and has_sign_in_form(page)))
    )
