"""From a body to the text that is watched.

A body is taken for what its bytes show, whatever its type claims.
"""

import asyncio
import hashlib
import json
import logging
import re
import unicodedata
from contextlib import suppress

from artour_core.hypertext.document import decoded, media_type_of, parse
from artour_core.hypertext.filling import is_waiting_for_scripts
from artour_core.hypertext.hidden import Sheets
from artour_core.hypertext.sniffing import as_it_is
from artour_core.hypertext.text import Readable, readable, text_type_of
from artour_core.jobs.watch.absence import absent_text
from artour_core.jobs.watch.filter import Filter, Unmatched, Unreadable, compile_json_path, compile_pattern
from artour_core.jobs.watch.markup import read_markup
from artour_core.jobs.workers import TooHard, isolated

log = logging.getLogger(__name__)

MAX_TEXT_BYTES = 1_000_000
MAX_READING_S = 20

_FRAMING = re.compile(r"\x1b\[[\d;]*m|[\x00-\x08\x0e-\x1b]")
_workers = asyncio.Semaphore(2)


class TooSlow(Unreadable):
    def __init__(self) -> None:
        super().__init__(f"Its selector or patterns took over {MAX_READING_S} seconds. Simplify them.")


async def read(
    body: bytes, content_type: str, url: str, chosen: Filter, sheets: Sheets | None = None
) -> Readable:
    """A selector can be made to run for years, so it runs in a process that can be killed."""
    try:
        if chosen == Filter(wants_links=chosen.wants_links):
            return await asyncio.to_thread(extract, body, content_type, url, chosen, sheets)
        async with _workers:
            return await isolated(extract, body, content_type, url, chosen, sheets, timeout_s=MAX_READING_S)
    except TooHard:
        raise TooSlow from None
    except Unreadable:
        raise
    except Exception:
        # One body that trips a parser must not end the watch.
        log.exception("A watched document could not be read")
        raise Unreadable("artour failed to read it. The server's log has the details.") from None


def extract(
    body: bytes, content_type: str, url: str, chosen: Filter, sheets: Sheets | None = None
) -> Readable:
    try:
        return _chosen_in(body, content_type, url, chosen, sheets)
    except Unmatched:
        # In a page that scripts fill, the part would seem absent for ever.
        if not chosen.sought or (b"<script" in body and is_waiting_for_scripts(parse(body, content_type))):
            raise
    whole = _chosen_in(body, content_type, url, Filter(ignore=chosen.ignore), sheets)
    return Readable(whole.title, absent_text(chosen.sought, whole.text), whole.language)


def _chosen_in(body: bytes, content_type: str, url: str, chosen: Filter, sheets: Sheets | None) -> Readable:
    picks_nodes = chosen.select or chosen.xpath or chosen.wants_links
    body, content_type = as_it_is(body, content_type)
    media_type, found = media_type_of(content_type), Readable("", "")
    may_be_empty = not body.strip() or bool(chosen.json_path)
    if picks_nodes and media_type == "text/plain" and re.match(rb"\s*<\w", body):
        content_type = content_type.replace(media_type, media_type := "text/html")
    if chosen.json_path:
        text = _from_json(decoded(body, content_type), chosen.json_path)
    elif picks_nodes or text_type_of(content_type) == "html" or media_type.endswith(("/xml", "+xml")):
        found, may_be_empty = read_markup(body, content_type, url, chosen, sheets or {})
        text = found.text
    elif media_type == "application/json":
        text = decoded(body, content_type)
        with suppress(Unreadable):
            text = _from_json(text, "")
    elif media_type == "text/plain":
        text = _FRAMING.sub("", decoded(body, content_type))
    elif (found := readable(body, content_type) or found).text:
        text = found.text
    else:
        text = f"{len(body):,} bytes of {media_type}, with {_digest(body)}"
    return Readable(found.title, _tidy(text, may_be_empty, chosen.ignore, body), found.language)


def _tidy(text: str, may_be_empty: bool, ignore: tuple[str, ...], body: bytes) -> str:
    # JSON can hold half of a surrogate pair, which UTF-8 cannot.
    text = unicodedata.normalize("NFC", text).encode(errors="replace").decode()
    if not text.strip() and not may_be_empty:
        raise Unreadable("It has no text where the watch looks.")
    for pattern in filter(None, ignore):
        text = compile_pattern(pattern).sub("", text)
    tidy = "\n".join(filter(None, (" ".join(line.split()) for line in text.splitlines()))).encode()
    if len(tidy) > MAX_TEXT_BYTES:
        # Extraction has a limit of its own, so only the body can vouch for the rest.
        tidy = tidy[:MAX_TEXT_BYTES] + f"\n… and more, with {_digest(body)}".encode()
    return tidy.decode(errors="ignore")


def _digest(body: bytes) -> str:
    return f"SHA-256 {hashlib.sha256(body).hexdigest()[:16]}"


def _from_json(text: str, path: str) -> str:
    try:
        values = compile_json_path(path)(json.loads(text)) if path else [json.loads(text)]
        lines = [
            each if isinstance(each, str) else json.dumps(each, ensure_ascii=False, indent=0, sort_keys=True)
            for each in values
        ]
    except (ValueError, RecursionError):
        raise Unreadable("It is not JSON that can be read.") from None
    if not lines:
        raise Unmatched(f"The JSON path {path} matches nothing.")
    return "\n".join(lines)
