"""Text to and from bytes by the WHATWG Encoding Standard, whose legacy tables are larger than Python's own."""

import re
from functools import cache

import webencodings

# Importing it registers the "whatwg-" codecs, which can only decode.
from artour_core.hypertext import dom  # noqa: F401

_MULTI_BYTE = ("big5", "euc-jp", "euc-kr", "gb18030", "gbk", "shift_jis")
# These first bytes are read but never written. Of the rest, a character's first code is the one that is written.
_READ_ONLY_LEADS = {"big5": range(0x81, 0xA1), "shift_jis": (0xED, 0xEE, 0xEF, *range(0xF0, 0xFA))}
_BIG5_LAST = "\u2550\u255e\u2561\u256a\u5341\u5345"
_JAPANESE_LOOKALIKES = {"\u00a5": "\\", "\u203e": "~", "\u2212": "\uff0d"}
_NOT_ASCII = re.compile(r"[^\x00-\x7f]+")


def decode(data: bytes, encoding: str) -> str:
    return data.decode("utf-8" if encoding == "utf-8" else f"whatwg-{encoding}", "replace")


def decode_document(data: bytes, label: str) -> tuple[str, str]:
    """Returns the text and the name of its encoding, in which a byte order mark overrules `label`."""
    encoding: str = webencodings.decode(data[:3], label)[1].name
    return decode(data, encoding).removeprefix("\ufeff"), encoding


def encode(text: str, encoding: str) -> bytes:
    """A character that the encoding lacks becomes a numeric reference, as it does in a form."""
    if encoding == "utf-8" or text.isascii():
        return text.encode(errors="xmlcharrefreplace")
    if encoding == "iso-2022-jp":
        return _NOT_ASCII.sub(lambda run: _shifted(run[0]), text).encode("latin-1")
    codes = _codes_of(encoding)
    rest = "gb18030" if encoding == "gb18030" else "ascii"
    lacking = {
        ord(each): each.encode(rest, "xmlcharrefreplace").decode("latin-1")
        for each in set(text)
        if ord(each) not in codes
    }
    return text.translate(codes | lacking).encode("latin-1")


@cache
def _codes_of(encoding: str) -> dict[int, str]:
    """Inverts the decoder. Each character's bytes are given as Latin-1 text, for `str.translate`."""
    sequences = [bytes([byte]) for byte in range(0x100) if byte != 0x80 or encoding != "gb18030"]
    if encoding in _MULTI_BYTE:
        leads = (lead for lead in range(0x81, 0xFF) if lead not in _READ_ONLY_LEADS.get(encoding, ()))
        sequences += [bytes([lead, trail]) for lead in leads for trail in range(0x40, 0xFF)]
    codes: dict[int, str] = {}
    for sequence in sequences:
        text = decode(sequence, encoding)
        is_character = len(text) == 1 and text != "\ufffd"
        if is_character and (ord(text) not in codes or (encoding == "big5" and text in _BIG5_LAST)):
            codes[ord(text)] = sequence.decode("latin-1")
    if encoding in ("euc-jp", "shift_jis"):
        codes |= {ord(one): codes[ord(other)] for one, other in _JAPANESE_LOOKALIKES.items()}
    return codes


def _shifted(run: str) -> str:
    """ISO-2022-JP has the two-byte codes of EUC-JP without their high bits, between escape sequences."""
    codes, pieces = _codes_of("euc-jp"), []
    for character in run:
        code = codes.get(ord(character), "")
        if len(code) == 2 and code[0] >= "\xa1":
            pieces.append("\x1b$B" + "".join(chr(ord(byte) & 0x7F) for byte in code) + "\x1b(B")
        else:
            pieces.append(f"&#{ord(character)};")
    return "".join(pieces).replace("\x1b(B\x1b$B", "")
