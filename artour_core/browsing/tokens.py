"""Values that a page hands to its forms and scripts: tokens, ids, clocks, and guards against lost edits."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import UTC, datetime
from urllib.parse import unquote

from artour_core.browsing.cookies import cookie_pairs
from artour_core.hypertext.forms.names import words_of
from wire_protocol.forms import Lifted
from wire_protocol.http import Headers

# Only a hint. A value under any other name is renewed where there is evidence that it guards no edit.
TOKEN_NAMES = frozenset(
    {
        "csrfmiddlewaretoken",  # Django
        "authenticity_token",  # Rails
        "_token",  # Laravel
        "__RequestVerificationToken",  # ASP.NET
        "_csrf",  # Spring
        "_wpnonce",  # WordPress
        "wpEditToken",  # MediaWiki
        "sectok",  # DokuWiki
    }
)
MAX_LIFTED = 8
MIN_TOKEN_CHARS = 8

_TOKEN_WORD = re.compile(r"[cx]srf|nonce|sesskey|anti_?forgery|verification_?token")
_GUARD_WORD = re.compile(
    r"version|(^|_)(rev|lock|ver|seq|base|parent|old)(_|id|$)|revision|etag|match|concurren|change|modif|updated"
    r"|time|stamp"
)
_ID_WORD = re.compile(r"(^|_)(ids?|uu?id|guid|pk)$")
_SECRET_WORD = re.compile(r"token|auth(?!or(_|$))|jwt|sess|(^|_)sid$")
_TOKEN = re.compile(r"[\w+/=.:~%-]+", re.ASCII)
# What a page calls the value that follows: the name before it, or that of the element whose content it is.
_LABEL = re.compile(r"""[\w-]+(?=(["']?\s+(content|value)=)?\W*$)""")
_CONTEXT_CHARS = range(12, 81, 4)
_BROWSERS_OWN = re.compile(r"sec-|accept|content-|if-|cookie|origin|referer|user-agent|host|x-requested-with")


def is_token_name(name: str) -> bool:
    return name in TOKEN_NAMES or bool(_TOKEN_WORD.search(words_of(name)))


def may_be_renewed_from_cookie(name: str, cookie_name: str) -> bool:
    """A cookie may also hold the open project or folder, and its new value would send a write to another one."""
    return any(is_token_name(each) or _SECRET_WORD.search(words_of(each)) for each in (name, cookie_name))


def is_guard_name(name: str) -> bool:
    """Whether it is named as values are that tell a site which version of a record was edited."""
    return bool(_GUARD_WORD.search(words_of(name)))


def is_id_name(name: str) -> bool:
    return bool(_ID_WORD.search(words_of(name)))


def tells_time(value: str, now: float, within_s: float) -> bool:
    """Whether it holds a Unix time, in any unit down to microseconds, or a date and time, that is about `now`."""
    moments = [int(run[:10]) for run in re.findall(r"\d{10,}", value) if len(run) in (10, 13, 16)]
    for written in re.findall(r"\d{4}-?\d\d-?\d\d[T ]?\d\d:?\d\d:?\d\d", value):
        with suppress(ValueError):
            parsed = datetime.strptime(re.sub(r"\D", "", written), "%Y%m%d%H%M%S")
            moments.append(int(parsed.replace(tzinfo=UTC).timestamp()))
    return any(abs(moment - now) <= within_s for moment in moments)


def lifted_tokens(headers: Headers, values: Iterable[tuple[str, str]], source: str) -> tuple[Lifted, ...]:
    """Finds what a script took from its page's source or from a cookie, among a request's headers and values."""
    cookies = {unquote(value): name for name, value in cookie_pairs(headers.get("cookie"))}
    in_headers = [
        (name, text.rpartition(" ")[2]) for name, text in headers if not _BROWSERS_OWN.match(name.lower())
    ]
    found: dict[str, Lifted] = {}
    for place, (name, value) in enumerate([*in_headers, *values]):
        if len(found) == MAX_LIFTED or value in found or not _may_be_token(name, value):
            continue
        is_in_header = place < len(in_headers)
        if cookie := cookies.get(unquote(value)):
            if may_be_renewed_from_cookie(name, cookie):
                found[value] = Lifted(name, value, cookie, True, is_in_header)
        elif before := next(_contexts(value, source), ""):
            label = _LABEL.search(source[: source.index(before) + len(before)][-100:])
            found[value] = Lifted(f"{label[0] if label else ''} {name}", value, before, False, is_in_header)
    return tuple(found.values())


def present_value(lifted: Lifted, source: str, cookies: str) -> str | None:
    """What a script would now take from the same place."""
    if lifted.is_from_cookie:
        value = dict(cookie_pairs(cookies)).get(lifted.place)
        return value and (value if "%" in lifted.value else unquote(value))
    if source.count(lifted.place) != 1:
        return None
    found = _TOKEN.match(source, source.index(lifted.place) + len(lifted.place))
    return found[0] if found else None


def _may_be_token(name: str, value: str) -> bool:
    is_one_word = MIN_TOKEN_CHARS <= len(value) <= 2000 and _TOKEN.fullmatch(value) and "://" not in value
    is_random = is_token_name(name) or "token" in name.lower() or re.search(r"\d|[a-z][A-Z]", value)
    return bool(is_one_word and is_random) and not is_guard_name(name)


def _contexts(value: str, source: str) -> Iterator[str]:
    """For each place where the value stands alone, the shortest text before it that is nowhere else."""
    at = -1
    for _ in range(MAX_LIFTED):
        if (at := source.find(value, at + 1)) < 0:
            return
        whole = _TOKEN.match(source, at)
        if whole and whole[0] == value and not source[at - 1].isalnum():
            befores = (source[max(at - length, 0) : at] for length in _CONTEXT_CHARS)
            yield from next(([each] for each in befores if source.count(each) == 1), [])
