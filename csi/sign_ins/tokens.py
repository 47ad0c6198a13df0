"""Knows a JSON Web Token (RFC 7519) again after it has been renewed."""

import base64
import json
import re

_TOKEN = re.compile(r"eyJ[\w-]+\.(eyJ[\w-]+)\.[\w-]+", re.ASCII)
_TIMES = ("exp", "iat", "nbf")


def has_token(value: str) -> bool:
    return bool(_TOKEN.search(value))


def lasting_part(value: str) -> str:
    """A cookie's or a field's value, without what changes each time that a token in it is renewed."""
    return _TOKEN.sub(_lasting_claims, value)


def _lasting_claims(token: re.Match[str]) -> str:
    try:
        claims = json.loads(base64.urlsafe_b64decode(token[1] + "=="))
    except (ValueError, RecursionError):
        return token[0]
    if not (subject := claims.get("sub") or claims.get("user_id")):
        return token[0]
    # Some sites have one word as everybody's subject, and name the user in the token's own id.
    passing = (*_TIMES, "jti") if re.search(r"[\d@]", str(subject)) else _TIMES
    return json.dumps({name: each for name, each in claims.items() if name not in passing}, sort_keys=True)
