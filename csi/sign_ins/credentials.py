"""The ways besides cookies in which a request says who is asking: its header fields, and its connection."""

import hashlib
import re
from functools import lru_cache

from artour_core.browsing.cookies import cookie_pairs
from artour_core.browsing.form_checks import is_incidental
from csi.sign_ins.tokens import lasting_part
from wire_protocol.http import SECRET_FIELD, Headers, Request

PASSWORD_LEFT_OUT = "?"
"""Stands for the value of Authorization in a stored request."""
_PASSWORD_SCHEMES = ("basic ", "digest ")


def has_password(headers: Headers) -> bool:
    # A password can be guessed from an NTLM token, as from a digest.
    return headers.signs_in_connection or headers.get("authorization").lower().startswith(_PASSWORD_SCHEMES)


def credential_of(request: Request, site: str) -> str:
    """A name for the request's credentials that may be stored, or "" if it has none."""
    if request.connection_sign_in:
        return request.connection_sign_in
    fields = sorted(
        (lower, value)
        for name, value in request.headers
        if (lower := name.lower()) != "cookie" and _is_credential(lower)
    )
    return _name_for(site, tuple(fields)) if fields else ""


def stripped(headers: Headers) -> Headers:
    """A request's fields as they may be stored: the cookies' names without their values, and no password."""
    names = "; ".join(f"{name}=" for name, _ in cookie_pairs(headers.get("cookie")))
    if has_password(headers):
        headers = headers.with_value("authorization", PASSWORD_LEFT_OUT)
    return headers.with_value("Cookie", names)


@lru_cache(maxsize=256)
def _is_credential(name: str) -> bool:
    return bool(SECRET_FIELD.search(name)) and not is_incidental(name)


@lru_cache(maxsize=256)
def _name_for(site: str, fields: tuple[tuple[str, str], ...]) -> str:
    authorization = dict(fields).get("authorization", "")
    # A Digest answer differs from request to request, but for whose it is.
    user = re.match(r'(?i)digest .*?\busername\*?=("[^"]*"|[^,]*)', authorization)
    text = (user[1] if user else lasting_part(repr(fields))).encode(errors="replace")
    if authorization.lower().startswith("basic "):
        # The name is stored, and must not make the password quick to guess. It is short, so that many guesses fit it.
        return hashlib.scrypt(text, salt=site.encode(), n=2**13, r=8, p=1, dklen=5).hex()
    return hashlib.blake2s(text, digest_size=8).hexdigest()
