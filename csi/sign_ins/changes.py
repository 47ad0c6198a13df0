"""Tells signing in or out from a site's routine renewal of its cookies.

It is the same sign-in when:

- a cookie for analytics, consent or load balancing changes, or a script's cookie beside a session cookie;
- the site renews its session cookie on an ordinary page, or when asked to refresh it;
- a JSON Web Token, in a cookie or a header field, is renewed with the same subject and claims.

It is a new one when:

- a user name and a password are sent, even if no cookie changes;
- a password alone or a single sign-on's answer is sent, and the site sets a cookie;
- a form or a redirect replaces a session cookie that the site has never renewed before;
- a token, or a cookie that came with signing in, changes or goes by a script's doing;
- the site takes its session cookie away, or a sign-out is followed;
- a request has a session cookie that was never seen, or lacks one.
"""

import re
import time

from artour_core.browsing.cookies import Cookie
from artour_core.browsing.form_checks import is_incidental
from artour_core.hypertext.forms.accounts import is_sign_in_url, is_sign_out_url
from csi.sign_ins.marks import Marks
from wire_protocol.http import REDIRECTS, SAFE_METHODS, Request, Response, split_url

BODY_START_BYTES = 8192


def _field_named(ending: bytes) -> re.Pattern[bytes]:
    """Finds a field that has a value, by the end of its name, in a urlencoded, JSON or multipart body."""
    return re.compile(
        rb'(?i)(^|&)[\w%%.-]*(%b)(%%5D)?=[^&]|(%b)\]?"(\s*:\s*"[^"]|\r\n\r\n[^\r])' % (ending, ending)
    )


_PROOF_FIELD = _field_named(
    rb"passw(or)?d|(?<!com)(?<!by)pass(code)?|pwd?|otp|samlresponse|id_token|credential"
)
_USER_FIELD = _field_named(rb"use?r|name|login|mail|account|id|identifier|phone")
_NEW_PASSWORD_FIELD = _field_named(rb"confirm\w*|repeat\w*|new_?pass\w*|pass\w*2")
_SINGLE_SIGN_ON_ANSWER = re.compile(r"(?i)/callback\b|[?&](code|ticket|token|samlart)=")
_RENEWAL = re.compile(r"(?i)[/_-](refresh|renew|keep-?alive)(/|\?|$)")
_OUT = r"(log|sign)[_-]?(out|off)"
_VERB = r"(action|act|do|op|operationName|cmd|mode|page)"
_SIGN_OUT_TARGET = re.compile(
    rf"(?i)/{_OUT}(\.(php|aspx?|jsp|do|cgi|action))?/?(\?|$)|[?&]({_VERB}=)?{_OUT}(=|&|$)"
)
_SIGN_OUT_FIELD = re.compile(rf'(?i)(^|&)({_VERB}=)?{_OUT}(=|&|$)|"{_VERB}"\s*:\s*"{_OUT}"'.encode())


def is_routine(request: Request, response: Response) -> bool:
    """Whether a cookie that this exchange replaces is only renewed."""
    if request.method in SAFE_METHODS:
        return response.status not in REDIRECTS
    return bool(_RENEWAL.search(split_url(request.url)[2]))


def is_uneventful(request: Request, response: Response) -> bool:
    """True for most exchanges, which say nothing of any sign-in."""
    if "set-cookie" in response.headers or "clear-site-data" in response.headers:
        return False
    return is_routine(request, response) and not _SIGN_OUT_TARGET.search(split_url(request.url)[2])


def ends_sign_in(
    marks: Marks, request: Request, body_start: bytes, response: Response, cookies: list[Cookie]
) -> bool:
    """Whether the browser may be somebody else after this exchange, whose reply set these cookies."""
    if not {'"cookies"', '"*"'}.isdisjoint(response.headers.tokens("clear-site-data")):
        return True
    # Some sites sign in and out on the server alone, and leave the cookie as it was.
    if response.status < 400 and _is_signing_in_or_out(request, body_start, response):
        return True
    now, is_renewal = time.time(), is_routine(request, response)
    if marks.are_lost_with([cookie for cookie in cookies if cookie.is_expired(now)], is_routine=is_renewal):
        return True
    news = [
        cookie
        for cookie in cookies
        if not is_incidental(cookie.name)
        and not cookie.is_expired(now)
        and (cookie.name not in marks.by_name or marks.is_replaced_by(cookie))
    ]
    url = request.url
    is_about_accounts = is_sign_out_url(url) or is_sign_in_url(url) or _SINGLE_SIGN_ON_ANSWER.search(url)
    if is_about_accounts or _PROOF_FIELD.search(body_start):
        return bool(news)
    return not is_renewal and any(map(marks.is_steady_anchor, news))


def _is_signing_in_or_out(request: Request, body_start: bytes, response: Response) -> bool:
    """By what was asked. A page that only talks of it does neither."""
    target = split_url(request.url)[2]
    if _SIGN_OUT_TARGET.search(target) or _SIGN_OUT_FIELD.search(body_start):
        return True
    if is_sign_out_url(request.url) and not is_routine(request, response):
        return True
    if request.method == "DELETE" and target.rstrip("/").endswith(("/session", "/sessions")):
        return True
    return bool(_PROOF_FIELD.search(body_start)) and (
        is_sign_in_url(request.url)
        or bool(_USER_FIELD.search(body_start) and not _NEW_PASSWORD_FIELD.search(body_start))
    )
