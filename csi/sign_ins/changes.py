"""Tells signing in or out from a site's routine renewal of its cookies."""

import re
import time

from artour_core.browsing.cookies import Cookie
from artour_core.browsing.form_checks import is_incidental
from artour_core.hypertext.forms.accounts import is_sign_in_url, is_sign_out_url
from csi.sign_ins.marks import Marks
from wire_protocol.http import REDIRECTS, SAFE_METHODS, Request, Response

BODY_START_BYTES = 8192
_PROOF = rb"passw(or)?d|pass(code)?|pwd?|otp|samlresponse|id_token|credential"
# As the end of a field's name with a value, in a urlencoded, JSON or multipart body.
_PROOF_FIELD = re.compile(
    rb'(?i)(^|&)[\w%%.-]*(%b)(%%5D)?=[^&]|(%b)\]?"(\s*:\s*"[^"]|\r\n\r\n[^\r])' % (_PROOF, _PROOF)
)
_SINGLE_SIGN_ON_ANSWER = re.compile(r"(?i)/callback\b|[?&](code|ticket|token|samlart)=")


def is_routine(request: Request, response: Response) -> bool:
    return request.method in SAFE_METHODS and response.status not in REDIRECTS


def ends_sign_in(
    marks: Marks, request: Request, body_start: bytes, response: Response, cookies: list[Cookie]
) -> bool:
    """Whether the browser may be somebody else after this exchange, whose reply set these cookies."""
    if '"cookies"' in response.headers.get("clear-site-data") or '"*"' in response.headers.get(
        "clear-site-data"
    ):
        return True
    telling, now = marks.telling(), time.time()
    gone = [
        telling[c.name]
        for c in cookies
        if c.name in telling and c.is_expired(now) and telling[c.name].is_shown
    ]
    if any(mark.has_session_name or mark.is_anchor for mark in gone) or (gone and len(gone) == len(telling)):
        return True
    news = [
        cookie
        for cookie in cookies
        if not is_incidental(cookie.name)
        and (cookie.name not in marks.by_name or marks.is_replaced_by(cookie))
    ]
    news = [cookie for cookie in news if not cookie.is_expired(now)]
    has_proof = bool(_PROOF_FIELD.search(body_start))
    if is_sign_out_url(request.url) or is_sign_in_url(request.url):
        # Some sites sign in and out on the server alone. A page that only talks of it changes nothing.
        is_act = has_proof or (is_sign_out_url(request.url) and not is_routine(request, response))
        return bool(news) or (is_act and response.status < 400)
    if has_proof or _SINGLE_SIGN_ON_ANSWER.search(request.url):
        return bool(news)
    replaced = [telling[cookie.name] for cookie in news if cookie.name in telling]
    return not is_routine(request, response) and any(
        mark.is_anchor and not mark.is_rotated for mark in replaced
    )
