"""Putting markup into a page by splicing bytes, so that every other byte stays as it was.

Tags are ASCII in every encoding of the Web, so the page is never decoded. It is tokenised as an
outline with one character for each code unit, in which a column is an offset.
"""

import codecs
import re
from collections.abc import Iterator

from artour_core.hypertext.document import charset_of, media_type_of
from artour_core.hypertext.dom import Token, Tokenizer, TokenType

# Browsers are only sure to see a <meta charset> this near the start.
_PRESCAN_BYTES = 1024
_CHUNK_CHARS = 8192
# A page whose body has not begun after this many tokens is left alone.
_MAX_TOKENS = 100_000

_BOMS = {codecs.BOM_UTF8: "ascii", codecs.BOM_UTF16_LE: "utf-16le", codecs.BOM_UTF16_BE: "utf-16be"}
_RAW_TEXT = {"script", "style", "title", "noscript", "noframes"}
_IN_HEAD = _RAW_TEXT | {"html", "head", "base", "basefont", "bgsound", "link", "meta", "template"}
# After one of these, or any text, a <frameset> no longer replaces the body (HTML 13.2.6.4.7).
_RULES_OUT_FRAMES = {"body", "br", "button", "hr", "iframe", "img", "li", "pre", "select", "table"}
# ISO-2022-JP spells its two-byte characters with ASCII bytes, "<" among them.
_SHIFTED = re.compile(rb"\x1b(?:\$[@B]|\(I)[^\x1b]*")
_SPACES = re.compile(" *")
_ONE_LINE = bytes.maketrans(b"\t\n\f\r", b"    ")


def splice_into_body(body: bytes, content_type: str, markup: str) -> bytes:
    """The page with ASCII markup at the start of its body. Framesets and XML come back unchanged."""
    outline = _Outline(body, content_type, complete=True)
    return outline.splice(outline.body_start(), markup)


def splice_into_head(body: bytes, content_type: str, markup: str) -> bytes:
    """The page with ASCII markup after its doctype and any <html> and <head> tags."""
    outline = _Outline(body, content_type, complete=True)
    return outline.splice(outline.head_start(len(markup)), markup)


def body_offset(start: bytes, content_type: str) -> int | None:
    """Where `splice_into_body` will put markup, if no later bytes can change that.

    From then on `splice_into_body(start, ...)` followed by the rest equals splicing the whole page.
    """
    outline = _Outline(start, content_type, complete=False)
    column = outline.body_start()
    return None if column is None else outline.offset(column)


class _Outline:
    def __init__(self, body: bytes, content_type: str, *, complete: bool) -> None:
        self._body = body
        self._complete = complete
        self._gave_up = False
        self._is_xml = media_type_of(content_type).endswith("xml")
        self._bom = next((bom for bom in _BOMS if body.startswith(bom)), b"")
        charset = _BOMS.get(self._bom) or charset_of(content_type)
        self._charset_is_known = charset is not None
        self._codec = charset if charset in ("utf-16le", "utf-16be") else "ascii"
        units = body[len(self._bom) :]
        if self._codec == "ascii":
            units = _SHIFTED.sub(lambda run: b"?" * len(run[0]), units)
        else:
            text = units[: len(units) & ~1].decode(self._codec, "surrogatepass")
            units = re.sub("[\U00010000-\U0010ffff]", "??", text).encode("ascii", "replace")
        self._text = units.translate(_ONE_LINE).decode("latin-1")

    def offset(self, column: int) -> int:
        return len(self._bom) + column * len(" ".encode(self._codec))

    def splice(self, column: int | None, markup: str) -> bytes:
        if column is None:
            return self._body
        offset = self.offset(column)
        return self._body[:offset] + markup.encode(self._codec, "xmlcharrefreplace") + self._body[offset:]

    def head_start(self, markup_chars: int) -> int | None:
        if self._is_xml:
            return None
        column = 0
        for token in self._tokens():
            opens = token.type is TokenType.START_TAG and token.tag in ("html", "head")
            if opens or token.type is TokenType.DOCTYPE:
                column = _end(token)
            elif token.tag or _is_text(token):
                break
        declaration_end = self._charset_declaration_end() or 0
        pushed_out = declaration_end + markup_chars > _PRESCAN_BYTES
        return max(column, declaration_end) if pushed_out else column

    def body_start(self) -> int | None:
        column = None if self._is_xml else self._first_column_of_body()
        if column is None or self._charset_is_known:
            return column
        declaration_end = self._charset_declaration_end()
        if declaration_end is None and not self._complete and len(self._text) < 2 * _PRESCAN_BYTES:
            return None
        return max(column, declaration_end or 0)

    def _first_column_of_body(self) -> int | None:
        start = None
        head_end = 0
        for token in _outside_containers(self._tokens()):
            opened = token.tag if token.type is TokenType.START_TAG else None
            if opened == "frameset":
                return None
            if start is None:
                if opened == "body":
                    return _end(token)
                if _implies_body(token):
                    start = self._skip_spaces(token.col)
                elif token.type is TokenType.DOCTYPE or (
                    token.tag and opened not in {*_RAW_TEXT, "template"}
                ):
                    head_end = _end(token)
            if opened in _RULES_OUT_FRAMES or _is_text(token):
                return start
        if not self._complete or self._gave_up:
            return None
        # With no body at all, markup goes ahead of whatever was left unclosed.
        return head_end if start is None else start

    def _skip_spaces(self, column: int) -> int:
        spaces = _SPACES.match(self._text, column)
        return spaces.end() if spaces else column

    def _charset_declaration_end(self) -> int | None:
        if self._charset_is_known:
            return None
        for token in self._tokens():
            if token.col >= _PRESCAN_BYTES:
                break
            if token.tag == "meta" and "charset" in (token.source or "").lower():
                is_pragma = (token.attr("http-equiv") or "").lower() == "content-type"
                if token.attr("charset") or is_pragma:
                    return _end(token)
        return None

    def _tokens(self) -> Iterator[Token]:
        tokenizer = Tokenizer(capture_source=True)
        self._gave_up = False
        count = 0
        for column in range(0, len(self._text), _CHUNK_CHARS):
            for token in tokenizer.feed(self._text[column : column + _CHUNK_CHARS]):
                count += 1
                yield token
            if count > _MAX_TOKENS:
                self._gave_up = True
                return
        if self._complete:
            yield from tokenizer.close()


def _outside_containers(tokens: Iterator[Token]) -> Iterator[Token]:
    """Leaves out what is inside templates, scripts and the like, but not their own tags."""
    templates = 0
    in_raw_text = False
    for token in tokens:
        opens = token.type is TokenType.START_TAG
        if in_raw_text and token.type is TokenType.TEXT:
            continue
        in_raw_text = opens and token.tag in _RAW_TEXT
        if token.tag == "template" and not opens:
            templates = max(templates - 1, 0)
        if not templates:
            yield token
        if token.tag == "template" and opens:
            templates += 1


def _implies_body(token: Token) -> bool:
    if token.type is TokenType.START_TAG:
        return token.tag not in _IN_HEAD
    return token.tag in ("body", "html", "br") or _is_text(token)


def _is_text(token: Token) -> bool:
    return token.type is TokenType.TEXT and bool((token.data or "").strip(" \t\n\f\r"))


def _end(token: Token) -> int:
    return token.col + len(token.source or "")
