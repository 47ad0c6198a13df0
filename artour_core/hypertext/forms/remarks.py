"""What a site says of a submission in its reply: in a page, in a script that draws nothing, or in JSON."""

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from html import unescape

from artour_core.hypertext.dom import Element
from artour_core.hypertext.forms.names import words_of
from artour_core.hypertext.forms.pages import Page
from artour_core.hypertext.text import text_in

MAX_QUOTED_CHARS = 300
_QUOTING = " It said: “"
_MAX_SCRIPT_CHARS = 100_000

_BAD = re.compile(r"(^|_)(errors?|errorlist|errornote|errorbox|danger|fail(ed|ure)?)(_|$)")
_GOOD = re.compile(r"(^|_)(success|confirmation|updated)(_|$)")
_NOTICE = re.compile(
    r"(^|_)(alert|flash|notice|toast|notification|banner|messagelist|messages|errornote)(_|$)"
)
_HIDDEN = re.compile(r"(^|_)(hidden|hide|d_none|invisible|template)(_|$)")
_COMPLAINT = re.compile(
    r"(?i)(?<!\bno )(?<!\b0 )(?<!without )\b(errors?|invalid|failed|denied|forbidden|expired|rejected|refused"
    r"|(could not|couldn't|cannot|unable to)|not (been )?(saved|sent|allowed|authori[sz]ed))\b"
)
_LAPSE = re.compile(
    r"(?i)session\b.{0,30}\b(expired|timed out)|not (logged|signed) in|(log|sign) ?in again|unauthenticated"
    r"|not authenticated|(log ?in|authentication) (is )?required|credentials (were|are) (not provided|missing)"
)
_ERROR_HEADING = re.compile(r"(?i)^(\w+ )?error\b(?! \w)|^(access|permission) denied|^something went wrong")
_STRING = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'"""
_SCRIPT_TOKEN = re.compile(rf"{_STRING}|//.*|/\*[\s\S]*?\*/|=>|[\w$]+|[{{}};\n]")
_MESSAGE_KEYS = ("message", "msg", "detail", "description", "reason", "text", "info", "error_description")
_NOT_FALSE = (None, False, "", "0", "false", "none", "ok")


@dataclass(frozen=True)
class Remarks:
    """The site's own words. An error that comes with no words is an empty string."""

    errors: tuple[str, ...] = ()
    others: tuple[str, ...] = ()
    confirms: bool = False
    """Whether any of them is marked as a success."""

    def besides(self, earlier: "Remarks") -> "Remarks":
        """Leaves out what the form's page said before the form was sent."""
        errors = tuple(each for each in self.errors if each not in earlier.errors)
        others = tuple(each for each in self.others if each not in earlier.others)
        return Remarks(errors, others, self.confirms and bool(others))

    def as_errors(self) -> "Remarks":
        """For a reply whose status says that it is an error, so that its words need not."""
        return Remarks(self.errors + self.others)

    @property
    def asks_to_sign_in(self) -> bool:
        return any(map(_LAPSE.search, self.errors))

    @property
    def quoted(self) -> str:
        """A sentence for an entry's note, with a space before it, or nothing."""
        words = " ".join(" ".join(dict.fromkeys(self.errors + self.others)).split())
        cut = words if len(words) <= MAX_QUOTED_CHARS else words[:MAX_QUOTED_CHARS] + "…"
        return f"{_QUOTING}{cut}”" if words else ""


def without_quote(note: str) -> tuple[str, str]:
    """Takes a note apart again: what artour found, and the site's words."""
    finding, _, quote = note.partition(_QUOTING)
    words, _, rest = quote.rpartition("”")
    return finding + rest, words


def remarks_in_page(page: Page, *, only_notices: bool = False) -> Remarks:
    """`only_notices` is for a page that a redirect led to, whose content may have errors of its own."""
    text = " ".join(text_in(page.document).split())
    if not text:
        return _in_script("\n".join(each.text for each in page.document.select("script:not([src])")))
    errors, others = [], []
    for element in page.document.select("[class], [role=alert], [id*=rror]"):
        kind = _kind_of(element)
        is_bad = _BAD.search(kind)
        if not (is_bad or _GOOD.search(kind)) or not (words := _words_shown(element)):
            continue
        is_notice = _NOTICE.search(kind) or (
            isinstance(element.parent, Element) and _NOTICE.search(_kind_of(element.parent))
        )
        if is_bad and (is_notice or not only_notices):
            errors.append(words)
        elif is_notice and not is_bad:
            others.append(words)
    if not errors and not others and not only_notices:
        headings = (each.text.strip() for each in page.document.select("title, h1"))
        if any(map(_ERROR_HEADING.search, headings)) or _is_short_complaint(text):
            errors.append(text)
    return Remarks(_outermost(errors), _outermost(others), bool(others))


def remarks_in_text(text: str, media_type: str, sent: object = None) -> Remarks:
    """For a reply that is no page. `sent` is the request's JSON, since a record that comes back is no remark."""
    with suppress(ValueError, RecursionError):
        return _in_json(json.loads(text), sent if isinstance(sent, dict) else {})
    if "javascript" in media_type:
        return _in_script(text)
    return Remarks((text,)) if _is_short_complaint(text.strip()) else Remarks()


def _is_short_complaint(text: str) -> bool:
    """A longer text may only be showing what the user wrote, as may one that thanks them."""
    is_thanks = re.search(r"(?i)thank|success|received|(?<!not )(?<!be )(?<!been )\b(saved|sent|ok)\b", text)
    return len(text) < 120 and bool(_COMPLAINT.search(text)) and not is_thanks


def _kind_of(element: Element) -> str:
    return words_of(" ".join(element.attr(name) or "" for name in ("class", "id", "role")))


def _words_shown(element: Element) -> str:
    """Nothing for an element that is hidden until a script has use for it, or that only wraps controls."""
    if element.tag in ("html", "body", "a", "button") or element.select_one("input, select, textarea"):
        return ""
    for each in [element, *element.ancestors]:
        if isinstance(each, Element) and (
            each.tag in ("template", "noscript", "pre", "code", "dialog")
            or each.attr("hidden") is not None
            or each.attr("aria-hidden") == "true"
            or re.search(r"display\s*:\s*none", each.attr("style") or "")
            or (each.tag not in ("html", "body") and _HIDDEN.search(words_of(each.attr("class") or "")))
        ):
            return ""
    return " ".join(text_in(element).split())


def _outermost(texts: list[str]) -> tuple[str, ...]:
    kept: list[str] = []
    for text in texts[:50]:
        if not any(text in earlier for earlier in kept):
            kept.append(text)
    return tuple(kept)


def _in_json(value: object, sent: dict[str, object]) -> Remarks:
    if isinstance(value, list):
        # A batch of calls has a reply for each.
        return Remarks(tuple(words for each in value[:100] for words in _in_json(each, sent).errors))
    if not isinstance(value, dict):
        return Remarks()
    own = {words_of(key): each for key, each in value.items() if key not in sent or sent[key] != each}
    faults = [own.get(key) for key in ("error", "errors", "err", "error_code", "error_message", "exception")]
    faults = [each for each in faults if each and each not in _NOT_FALSE]
    states = [str(own.get(key)).lower() for key in ("status", "result", "type", "level")]
    is_refusal = any(own.get(key) in (False, "false") for key in ("success", "ok", "saved")) or any(
        re.fullmatch("error|fail(ed|ure)?|invalid|denied|rejected", each) for each in states
    )
    messages = tuple(each for key in _MESSAGE_KEYS if isinstance(each := own.get(key), str))
    if faults or is_refusal:
        return Remarks(
            (*(words for each in faults or [own.get("data")] for words in _texts(each)), *messages, "")
        )
    for key in ("exec", "script", "js", "eval"):
        if isinstance(script := own.get(key), str):
            return _in_script(script)
    return Remarks((), messages[:1])


def _texts(value: object) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict):
        named = [value[key] for key in _MESSAGE_KEYS if key in value]
        yield from _texts(named or list(value.values()))
    elif isinstance(value, list):
        for each in value[:20]:
            yield from _texts(each)


def _in_script(script: str) -> Remarks:
    """Finds statements such as `show("Not sent", "error")` and `toast.error("Not sent")`."""
    errors, others, confirms = [], [], False
    for names, strings in _statements(script[:_MAX_SCRIPT_CHARS]):
        sentences = [
            unescape(re.sub("<[^<>]*>", " ", each))
            for each in strings
            if re.search(r"\w\W* \w|[^\0-~]", each)
        ]
        kinds = [words_of(each) for each in strings if re.fullmatch(r"[\w-]+", each)]
        if "console" in names or not sentences:
            continue
        # A table of a page's phrases has keys such as "error" too, but is no short statement.
        is_marked = len(strings) <= 8 and any(_BAD.search(each) for each in [*map(words_of, names), *kinds])
        if is_marked or (len(strings) == 1 and _is_short_complaint(sentences[0])):
            errors += sentences
        elif len(strings) <= 8:
            others += sentences
            confirms |= any(_GOOD.search(each) for each in [*map(words_of, names), *kinds])
    return Remarks(tuple(errors), tuple(others), confirms)


def _statements(script: str) -> Iterator[tuple[list[str], list[str]]]:
    """The names and the strings of each statement that runs at once, as opposed to in a function."""
    names: list[str] = []
    strings: list[str] = []
    depth, function_depth, opens_function = 0, None, False
    for token in _SCRIPT_TOKEN.findall(script + ";"):
        if token == "{":
            function_depth = depth if opens_function and function_depth is None else function_depth
            depth, opens_function = depth + 1, False
        elif token == "}":
            depth -= 1
            function_depth = None if function_depth == depth else function_depth
        elif function_depth is not None or token.startswith("/"):
            continue
        elif token in ("function", "=>", "catch"):
            opens_function = True
        elif token == ";" or (token == "\n" and not depth):
            yield names, strings
            names, strings = [], []
        elif token[0] in "\"'":
            strings.append(_unquoted(token))
        elif token != "\n":
            names.append(token)


def _unquoted(literal: str) -> str:
    with suppress(ValueError):
        return str(json.loads(literal))
    return re.sub(r"\\(.)", r"\1", literal[1:-1])
