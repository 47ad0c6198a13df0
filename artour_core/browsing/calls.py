"""What a request from a page's script is for, judged from its address and its body.

HTTP's methods say too little: applications read, and show that they are alive, by POST. In doubt a call is a write,
since a write that is taken for a read would be answered from a saved reply and never sent.

A heartbeat is known by its name, or by the same request coming four times at a timer's even intervals, of a second
or more. A preview counts as one, since its reply is of use only at once. A POST is a read if it is a GraphQL query,
or is named as a search or a look-up.

Two reads ask the same question if they differ only in cache-busters, tokens, and time stamps, which for a GET must
be of the last 30 seconds. Two CORS preflights do if they are for the same address, method and header fields. Of a
poll that asks what has happened since some time, the newest eight replies stay.

A header field that names a tenant, a project, a page or the like is part of the question.
"""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal
from urllib.parse import unquote, urlsplit

from artour_core.browsing import graphql
from artour_core.browsing.tokens import is_id_name, is_token_name, tells_time
from artour_core.hypertext.forms.json_bodies import json_of, leaves_of
from artour_core.hypertext.forms.names import words_of
from artour_core.hypertext.forms.submissions import Submission
from wire_protocol.http import SAFE_METHODS, Headers

type Intent = Literal["read", "heartbeat", "write"]

# An earlier time than this may be what the request is about, such as the start of the last hour.
_NOW_S = 30
_POLL_S = 3600
_SINCE = re.compile(r"(^|_)(since|last|seq)(_|$)(?!name)")
_BUSTER = re.compile(r"(?i)_+(t|ts|dc|r|cb)?|(cache)?_?bust(er)?|no_?cache|cb|rnd|rand(om)?")
_BUSTER_VALUE = re.compile(r"(0\.)?(?=.*\d)[\w-]{6,}")
_ROUTE_NAME = re.compile(r"(\w+_)?route|r|path")
_VERB_NAMES = ("action", "method", "op", "operation", "cmd", "command", "do", "operation_name", "func")
_READS = frozenset(
    {"search", "query", "get", "find", "fetch", "lookup", "autocomplete", "suggest", "msearch"}
)
# Alone in a path these may be nouns, or mark a message as read. They count as the first of several words.
_READS_IF_VERBS = frozenset({"list", "load", "describe", "count", "browse", "retrieve"})
_SAVES = frozenset({"save", "autosave", "autosaves", "set", "update", "put", "edit", "upsert"})
# These act even in a GET. "edit" or "add" there would only ask for a form.
_ACTS = frozenset({"save", "delete", "remove", "send", "submit", "mark", "move", "toggle", "vote", "cancel"})
_OTHER_WRITES = (
    "add create new insert copy replace saved store upload import publish reset clear pay rename share archive "
    "stop kill pin subscribe schedule register assign append increment and or"
)
_WRITES = _SAVES | _ACTS | frozenset(_OTHER_WRITES.split())
_HEARTBEAT = re.compile(
    r"(^|_)(heart_?beat|keep_?alive|long_?poll(ing)?)(_|$)"
    r"|^((send|update|set|log|track|post)_)?(user_)?(telemetry|analytics|beacon|presence)(_events?)?$"
    r"|^(ping|refresh|poll|typing|rum|csp_report|check_(for_)?(new|recent|updates|mail|messages))$"
    r"|(^|_)(refresh|remove|renew|release)_(\w+_)?lock$"
    r"|^((markdown|markup|wiki|text|render)_)?preview$"
)
_PRESENCE = re.compile(r"ping|heart_?beat|keep_?alive|editing_sessions?")
# Header fields by which a script says whose data it means, or which part. Sites seldom name them in Vary.
_SELECTING_FIELD = re.compile(
    r"(^|-)(tenant|workspace|org|organi[sz]ation|company|project|team|account|shop|store|database)(-?(id|slug|name))?$"
    r"|(^|-)(locale|page|offset|limit|cursor|target|action)$|^(soapaction|hx-request|x-pjax)$"
)
_STATEMENT = re.compile(r"(?i)\b(insert|update|delete|drop|create|alter|merge|replace|set)\b")
_ON = ("1", "true", "on", "yes", "preview")
_NO_ID = ("", "0", "null", "false", "new")
_ENVELOPE = re.compile(r"^((variables|params|input|data)\.)+")
_OWN_KEYS = ("key", "name", "slug", "path")


@dataclass(frozen=True)
class Call:
    """A script's request, as it was made at `now`."""

    submission: Submission
    headers: Headers
    now: float
    is_whole: bool = True
    """False if its body was too long to be looked at, so that its submission has none."""

    @cached_property
    def json(self) -> object:
        return json_of(self.submission)

    @cached_property
    def values(self) -> list[tuple[str, str]]:
        """The names and values of its body."""
        if self.json is not None:
            return list(leaves_of(self.json))
        return [(field.name, field.value) for field in self.submission.fields if field.value is not None]

    @cached_property
    def in_query(self) -> list[tuple[str, str]]:
        pairs = (pair.partition("=") for pair in urlsplit(self.address).query.split("&") if pair)
        return [(unquote(name), unquote(value)) for name, _, value in pairs]

    @cached_property
    def address(self) -> str:
        return steady_address(self.submission.url, self.now)

    @cached_property
    def steps(self) -> list[str]:
        """Those of its path, and of a path that it gives as a parameter."""
        routes = [value for name, value in self.in_query if _ROUTE_NAME.fullmatch(name) and "/" in value]
        return [
            step
            for path in (unquote(urlsplit(self.address).path), *routes)
            for step in path.split("/")
            if step
        ]

    @cached_property
    def method(self) -> str:
        """The method that the site takes it for."""
        named = (value for name, value in self.in_query + self.values if name == "_method")
        return (self.headers.get("x-http-method-override") or next(named, self.submission.method)).upper()

    @cached_property
    def intent(self) -> Intent:
        if self.method in SAFE_METHODS:
            acts = self.method == "GET" and any(verb.partition("_")[0] in _ACTS for verb in self._verbs)
            return "write" if acts else "read"
        if self.method != "POST" or any(field.filename is not None for field in self.submission.fields):
            return "write"
        if self.is_graphql and all(map(graphql.only_reads, self._queries)):
            return "read"
        is_unheard = self.headers.media_type in (
            "text/ping",
            "application/csp-report",
            "application/reports+json",
        )
        is_preview = self.json is None and any(
            words_of(n) == "preview" and v.lower() in _ON for n, v in self.values
        )
        if (
            is_unheard
            or is_preview
            or any(map(_HEARTBEAT.search, self._verbs))
            or self._is_named_before_ids()
        ):
            return "heartbeat"
        return "read" if self.is_whole and not self.is_graphql and self._is_named_as_read() else "write"

    @property
    def is_graphql(self) -> bool:
        return bool(self._queries) and all(map(graphql.is_document, self._queries))

    @cached_property
    def selectors(self) -> list[tuple[str, str]]:
        """The header fields that make it another question, such as a tenant's id."""
        return sorted(
            (name.lower(), text) for name, text in self.headers if _SELECTING_FIELD.search(name.lower())
        )

    @cached_property
    def record(self) -> list[tuple[str, str]]:
        """The values that say which record it is about."""
        unwrapped = [(_ENVELOPE.sub("", name), value) for name, value in self.in_query + self.values]
        return [
            (name, value)
            for name, value in unwrapped
            if "." not in name and (is_id_name(name) or name in _OWN_KEYS or words_of(name) in _VERB_NAMES)
        ]

    @property
    def contents(self) -> list[tuple[str, str]]:
        """The values of its body, but for those that only say what to do."""
        return [
            (name, value)
            for name, value in self.values
            if words_of(name) not in _VERB_NAMES and not (self.is_graphql and name.endswith("query"))
        ]

    @property
    def own_ids(self) -> list[str]:
        """The ids that it gives as the record's own, as opposed to a parent's or an author's."""
        return [
            value
            for name, value in self.record
            if words_of(name) in ("id", "uuid", "key") and value not in _NO_ID
        ]

    @cached_property
    def is_save(self) -> bool:
        """Whether it gives one known record new values, so that doing it twice is as good as doing it once."""
        if self.intent != "write" or self.method not in ("POST", "PUT", "PATCH"):
            return False
        if self.method != "POST":
            return isinstance(self.json, dict) or self.method == "PUT"
        called = [
            words_of(name) for each in self._queries if self.is_graphql for name in graphql.calls_in(each)
        ]
        words = {word for verb in self._verbs + called for word in verb.split("_")}
        if words & _SAVES and not words & (_WRITES - _SAVES):
            return bool(self.own_ids) or any(map(is_id_step, self.steps[-2:]))
        return bool(self.steps) and self.steps[-1] in self.own_ids

    @cached_property
    def fingerprint(self) -> str:
        """The same for two calls that ask the same thing, whatever their time stamps and tokens."""
        return self._digest(lambda name, value: False)

    @cached_property
    def series(self) -> str:
        """The same for the calls of one poll, each of which asks what has happened since the last."""
        return self._digest(self._is_mark_of_poll)

    @property
    def changes_with_time(self) -> bool:
        """Whether its address will never be asked for again."""
        return self.address != self.submission.url or any(
            self._is_mark_of_poll(*each) for each in self.in_query
        )

    def _is_mark_of_poll(self, name: str, value: str) -> bool:
        return bool(_SINCE.search(words_of(name))) or (
            not is_id_name(name) and tells_time(value, self.now, _POLL_S)
        )

    def _digest(self, is_left_out: Callable[[str, str], bool]) -> str:
        is_rpc = isinstance(self.json, dict) and "jsonrpc" in self.json
        in_body = [
            (name, value)
            for name, value in (self.values if self.submission.kind != "query" else ())
            if not _is_volatile(name.rpartition(".")[2], value, self.now) and not (is_rpc and name == "id")
        ]
        steady = [
            (name, "" if is_token_name(name) or is_left_out(name, value) else value)
            for name, value in [*self.in_query, ("", ""), *in_body]
        ]
        # A preflight asks about the request that these fields describe.
        asked = [self.headers.get(f"access-control-request-{each}") for each in ("method", "headers")]
        path = self.address.partition("?")[0]
        digest = hashlib.sha256(ascii((self.method, path, asked, steady + self.selectors)).encode())
        if self.submission.kind != "query" and (
            not self.values or len(self.values) < len(self.submission.fields)
        ):
            digest.update(b"".join(self.submission.chunks()))
        return digest.hexdigest()[:20]

    @cached_property
    def _verbs(self) -> list[str]:
        """Where it says what to do: in parameters named for that, or else in the end of its path."""
        named = [value for name, value in self.in_query + self.values if words_of(name) in _VERB_NAMES]
        last = [re.sub(r"\.(json|php|aspx?|do)$", "", step) for step in self.steps[-1:]]
        return [words_of(each) for each in [*named, *last] if len(each) < 80]

    @cached_property
    def _queries(self) -> list[str]:
        return [value for name, value in self.values if re.fullmatch(r"(\d+\.)?query", name)]

    def _is_named_before_ids(self) -> bool:
        """Whether a heartbeat's name is followed by what it is about, as in /ping/page/4."""
        is_about_id = any(map(is_id_step, self.steps[-1:])) and self.steps[-1] not in self.own_ids
        return is_about_id and any(map(_PRESENCE.fullmatch, map(words_of, self.steps)))

    def _is_named_as_read(self) -> bool:
        verbs = [verb.split("_") for verb in self._verbs]
        context = words_of(" ".join(self.steps[-2:-1])).split("_")
        if any(_WRITES.intersection(words) for words in [*verbs, context]):
            return False
        # A database's own language can write through an address that is named for reading.
        if any(
            name in ("q", "query", "sql") and _STATEMENT.match(value.strip()) for name, value in self.values
        ):
            return False
        is_in_path = [False] * (len(verbs) - 1) + [bool(self.steps)]
        return any(
            _READS.intersection((words[0], words[-1]))
            or words[-2:] == ["search", "read"]
            or (words[0] in _READS_IF_VERBS and (words[1:] or not in_path))
            for words, in_path in zip(verbs, is_in_path, strict=False)
        )


def has_selectors(headers: Headers) -> bool:
    return any(_SELECTING_FIELD.search(name.lower()) for name, _ in headers)


def is_id_step(step: str) -> bool:
    """Whether a step of a path looks like a record's id, as opposed to a word or a version."""
    return bool(re.search(r"\d", step)) and not re.fullmatch(r"v\d+|\d+\.\d+", step)


def steady_address(url: str, now: float) -> str:
    """Leaves out the parameters that only tell the time, or only keep caches from answering."""
    path, _, query = url.partition("?")
    pairs = query.split("&")
    named = (pair.split("=", 1) if "=" in pair else ("", pair) for pair in pairs)
    steady = [
        pair for pair, (name, value) in zip(pairs, named, strict=True) if not _is_volatile(name, value, now)
    ]
    return url if steady == pairs else "?".join(filter(None, [path, "&".join(steady)]))


def _is_volatile(name: str, value: str, now: float) -> bool:
    if len(value) > 40 or is_id_name(name):
        return False
    if _BUSTER.fullmatch(name):
        return bool(_BUSTER_VALUE.fullmatch(value))
    is_random = len(name) <= 1 and name not in ("x", "y", "z", "q") and re.fullmatch(r"0\.\d{10,}", value)
    return bool(is_random) or tells_time(unquote(value), now, _NOW_S)
