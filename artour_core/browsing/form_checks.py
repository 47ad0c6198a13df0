"""The digests by which the copy of a form that was filled in is compared with the form as it is now."""

import re
from collections.abc import Iterable
from hashlib import blake2s

from msgspec.structs import replace

from artour_core.browsing.cookies import cookie_pairs
from artour_core.browsing.served_forms import ServedForms
from artour_core.browsing.sites import site_of
from artour_core.browsing.tokens import TOKEN_NAMES
from artour_core.hypertext.forms.accounts import account_words, signed_in
from artour_core.hypertext.forms.matching import Match, matches
from artour_core.hypertext.forms.pages import BUTTONS, Control, Form, Page
from artour_core.hypertext.forms.submissions import Submission
from wire_protocol.forms import FormCheck, SignIn
from wire_protocol.http import SAFE_METHODS

DIGEST_BYTES = 4
MIN_SIGN_IN_COOKIE_CHARS = 8

# Cookies that change under one sign-in: forgery guards, analytics, bot filters, notices and preferences.
_INCIDENTAL = re.compile(
    r"(?i)[cx]srf|antiforgery|consent|optanon|^messages$|flash|prefs|^awsalb|^(lang(uage)?|locale|theme|tz|timezone)$"
    r"|^_+(ga|gid|gcl|fb[pc]|hj|pk_|utm|cf|cl[cs]k|uet|hs[st]|ttp|pin_|scid|vwo|dd_s|stripe_|shopify_[sy]$)"
    r"|^(ai_(session|user)|ajs_|amp_|mp_|ph_|sbjs_|hubspotutk|intercom-|cf_clearance|s_(cc|sq|fid|vi)$|amcvs?_)"
    r"|^(arraffinity|bigipserver|awselb|gclb$|serverid$|route$|ingresscookie)"
)
# An application names its session after itself, and that name may begin as one of those does.
_OWN_SESSION = re.compile(r"(?i)^(?!ai_|sbjs_).*(session(_?id)?|sess_?id|auth)$")


def check_for(
    page: Page,
    request_method: str,
    request_url: str,
    submission: Submission,
    page_cookies: str,
    token_names: Iterable[str] = (),
) -> FormCheck | None:
    """None if there is nothing to check: a safe request, another site's page, or no form that fits.

    `page` is the reply to a GET. `page_cookies` is the Cookie header for its URL just after
    it arrived, so with the page's own Set-Cookie lines applied.
    """
    if request_method in SAFE_METHODS or site_of(page.url) != site_of(request_url):
        return None
    candidates = matches(page.forms, submission)
    if not candidates:
        return None
    found, *others = candidates
    own_tokens = tuple(name for name in token_names if name in found.submission.values)
    shared_names, defaults = set(found.shared_names), digest_of_defaults(found.form)
    sign_in = sign_in_of(page, page_cookies)
    if served := ServedForms.noted_in(page.text):
        if not (original := served.forms.get(found.form.index)):
            return None
        shared_names, defaults = shared_names.difference(original.added_names), original.defaults
        sign_in = replace(served.sign_in, cookies=sign_in.cookies)
    return FormCheck(
        "" if page.url == request_url else page.url,
        len(shared_names),
        found.named_button,
        defaults,
        sign_in,
        found.form.encoding,
        _row_keys(found, others, TOKEN_NAMES.union(own_tokens)),
        own_tokens,
    )


def digest(*texts: str) -> bytes:
    return blake2s("\0".join(texts).encode(errors="replace"), digest_size=DIGEST_BYTES).digest()


def digest_of_defaults(form: Form) -> bytes:
    return b"".join(digest(name) + digest(*values) for name, values in visible_defaults(form).items())


def split_digests(joined: bytes) -> list[bytes]:
    return [joined[start : start + DIGEST_BYTES] for start in range(0, len(joined), DIGEST_BYTES)]


def visible_defaults(form: Form) -> dict[str, tuple[str, ...]]:
    """Blank fields are left out, so traps for robots and captchas may come and go under any name."""
    defaults: dict[str, list[str]] = {}
    for control in form.controls:
        if control.name and (values := _chosen_by_server(control)):
            defaults.setdefault(control.name, []).extend(values)
    return {name: tuple(values) for name, values in defaults.items()}


def sign_in_of(page: Page, cookies: str) -> SignIn:
    words = account_words(page)
    return SignIn(signed_in(page), digest(words) if words else b"", b"".join(sign_in_cookies(cookies)))


def sign_in_cookies(header: str) -> list[bytes]:
    return [digest(name, value) for name, value in cookie_pairs(header) if may_carry_sign_in(name, value)]


def may_carry_sign_in(name: str, value: str | None) -> bool:
    """`value` is None for a cookie that is gone."""
    return (value is None or len(value) >= MIN_SIGN_IN_COOKIE_CHARS) and not is_incidental(name)


def is_incidental(name: str) -> bool:
    """True for the name of a cookie or a header field that is known to change under one sign-in."""
    return bool(_INCIDENTAL.search(name)) and not _OWN_SESSION.search(name)


def _chosen_by_server(control: Control) -> tuple[str, ...]:
    if not control.visible or control.disabled or control.kind in BUTTONS or control.kind == "password":
        return ()
    if control.kind in ("checkbox", "radio"):
        return tuple(value or "on" for value in control.defaults)
    if control.kind == "select" and not control.element.select_one("option[selected]"):
        # The first option is only what the browser falls back on, and lists grow.
        return ()
    return tuple(value for value in control.defaults if value.strip())


def _row_keys(found: Match, others: list[Match], tokens: frozenset[str]) -> tuple[str, ...] | None:
    names, submitted = found.form.names, found.submission.values
    twins = [other.form.hidden for other in others if other.form.names == names]
    if not twins:
        return None
    return tuple(
        name
        for name, value in found.form.hidden.items()
        if name not in tokens
        and value in submitted.get(name, ())
        and any(twin.get(name) != value for twin in twins)
    )
