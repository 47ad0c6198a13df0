"""Replies with faults in their head, their framing and their coding, alone and mixed by chance."""

import gzip
import zlib
from dataclasses import dataclass

import brotli
import zstandard

OK = b"HTTP/1.1 200 OK\r\n"

HEADS = {
    "plain": OK,
    "space before a colon": OK + b"Set-Cookie : a=b\r\n",
    "space in a name": OK + b"Cache Control: no-store\r\n",
    "line with no colon": OK + b"max-age=0\r\n",
    "line with no name": OK + b": value\r\n",
    "name beyond ASCII": OK + "X-Größe: 1\r\n".encode(),
    "value beyond ASCII": OK + "X-Size: Größe\r\n".encode(),
    "folded value": OK + b"Set-Cookie: a=b\r\n\t c\r\n",
    "bare LF": b"HTTP/1.1 200 OK\nSet-Cookie: a=b\n",
    "bare CR": OK + b"X-A: 1\rSet-Cookie: a=b\r\n",
    "control byte in a cookie": OK + b"Set-Cookie: a=b\x01c\r\nSet-Cookie: d=e\r\n",
    "control byte in a value": OK + b"X-A: a\x7f\x0bb\r\n",
    "empty value": OK + b"X-A:\r\n",
    "blank line first": b"\r\n" + OK,
    "byte order mark first": b"\xef\xbb\xbf" + OK,
    "two spaces": b"HTTP/1.1  200  OK\r\n",
    "no reason": b"HTTP/1.1 200\r\n",
    "no status": b"HTTP/1.1\r\n",
    "lower case": b"http/1.1 200 ok\r\n",
    "version 2": b"HTTP/2.0 200 OK\r\n",
    "interim replies": b"HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Hints\r\n\r\n" + OK,
    "identity": OK + b"Transfer-Encoding: identity\r\n",
    "head of 200 kB": OK + b"X-A: %s\r\n" % (b"a" * 20_000) * 10,
    "zero byte": OK + b"X-A: a\0b\r\n",
    "much junk first": b"Warning: deprecated\r\n" + OK,
}


def _length(value, after=b""):
    return lambda body: b"Content-Length: %s\r\n\r\n%s%s" % (value(len(body)).encode(), body, after)


def _chunked(end, fields=b"", size=b"%x\r\n%s\r\n"):
    def frame(body):
        chunks = (size % (len(part), part) for part in (body[:20], body[20:]))
        return fields + b"Transfer-Encoding: chunked\r\n\r\n" + b"".join(chunks) + end

    return frame


LAST = b"0\r\n\r\n"
FRAMINGS = {
    "length": _length(str),
    "until closed": lambda body: b"\r\n" + body,
    "length twice": _length(lambda size: f"{size}\r\nContent-Length: {size}"),
    "length in a list": _length(lambda size: f"{size}, {size}"),
    "length that is no number": _length(lambda size: "many"),
    "negative length": _length(lambda size: "-1"),
    "bytes past the length": _length(str, b"\r\nmore"),
    "chunked": _chunked(LAST),
    "chunked twice": _chunked(LAST, b"Transfer-Encoding: chunked\r\n"),
    "chunked with a length": _chunked(LAST, b"Content-Length: 3\r\n"),
    "chunk extensions": _chunked(LAST, size=b"%X;a=b\r\n%s\r\n"),
    "spaces after chunk sizes": _chunked(LAST, size=b"00%x  \r\n%s\r\n"),
    "trailer": _chunked(b"0\r\nX-A: b\r\n\r\n"),
    "bare LF after the last chunk": _chunked(b"0\n\n"),
    "bytes past the last chunk": _chunked(LAST + b"more"),
    "two lengths": _length(lambda size: f"{size}\r\nContent-Length: 3"),
    "no line after the last chunk": _chunked(b"0\r\n"),
    "no last chunk": _chunked(b""),
    "length too long": _length(lambda size: str(size + 50)),
    "chunks with bare LF": _chunked(b"0\n\n", size=b"%x\n%s\n"),
}


def _flushed(body):
    coder = zlib.compressobj(wbits=31)
    return coder.compress(body) + coder.flush(zlib.Z_SYNC_FLUSH)


CODINGS = {
    "no coding": ("", bytes),
    "gzip": ("gzip", gzip.compress),
    "x-gzip": ("X-Gzip", gzip.compress),
    "gzip with no trailer": ("gzip", lambda body: gzip.compress(body)[:-8]),
    "gzip with half a trailer": ("gzip", lambda body: gzip.compress(body)[:-4]),
    "gzip with a wrong checksum": ("gzip", lambda body: gzip.compress(body)[:-8] + b"checksum"),
    "gzip and then junk": ("gzip", lambda body: gzip.compress(body) + b"<!-- 0.2 s -->"),
    "deflate": ("deflate", zlib.compress),
    "raw deflate": ("deflate", lambda body: zlib.compress(body, wbits=-15)),
    "deflate with no checksum": ("deflate", lambda body: zlib.compress(body)[:-4]),
    "gzip twice": ("gzip, gzip", lambda body: gzip.compress(gzip.compress(body))),
    "unknown coding": ("utf-8", bytes),
    "brotli": ("br", brotli.compress),
    "brotli and then a line end": ("br", lambda body: brotli.compress(body) + b"\r\n"),
    "zstd": ("zstd", zstandard.compress),
    "gzip that was never closed": ("gzip", _flushed),
    "gzip that is not": ("gzip", bytes),
    "gzip cut short": ("gzip", lambda body: gzip.compress(body)[:-14]),
}

REDIRECT_ENDS = {
    "redirect with a short body": b"Content-Length: 99\r\n\r\nshort",
    "redirect with broken chunks": b"Transfer-Encoding: chunked\r\n\r\nnonsense\r\n",
    "redirect with damaged gzip": b"Content-Encoding: gzip\r\nContent-Type: text/html\r\n\r\nnot gzip",
}

CUT_SHORT = {"no last chunk", "length too long", "gzip cut short"}
"""Nothing shows that these are whole, so they must not be saved."""
_ALONE = CUT_SHORT | {"no line after the last chunk", "chunks with bare LF", "gzip that was never closed"}
_IN_FRAMES = {"plain", "control byte in a cookie", "gzip with no trailer", "redirect with a short body"}
_SECURE_ONLY = ("br", "zstd")


@dataclass(frozen=True)
class Reply:
    way: str
    """One of "http", "https" and "h2"."""
    use: str
    """As a "frame", or as a "script"."""
    head: str = "plain"
    framing: str = "length"
    coding: str = "no coding"
    redirect: str = ""

    @property
    def traits(self):
        return {self.head, self.framing, self.coding, self.redirect}

    def answer(self, asked, number):
        if self.redirect and not asked.path.endswith("/end"):
            asked.handler.wfile.write(
                b"HTTP/1.1 302 Found\r\nLocation: end\r\n" + REDIRECT_ENDS[self.redirect]
            )
            return None
        words = f"reply {number} is here, and goes on for long enough to be worth compressing"
        text = f"<p>{words}" if self.use == "frame" else f"document.currentScript.title = '{words}';"
        name, code = CODINGS[self.coding]
        body = code(text.encode() + b"\n" + b" \t" * 20)
        fields = {"Content-Type": "text/html" if self.use == "frame" else "text/javascript"}
        fields |= {"Content-Encoding": name} if name else {}
        if self.way == "h2":
            return 200, fields, body
        lines = "".join(f"{key}: {value}\r\n" for key, value in fields.items()).encode()
        asked.handler.wfile.write(
            HEADS[self.head] + lines + b"Connection: close\r\n" + FRAMINGS[self.framing](body)
        )
        return None


def replies(chance, mixed):
    """Each fault alone, and then `mixed` replies with three."""
    traits = {"head": HEADS, "framing": FRAMINGS, "coding": CODINGS, "redirect": REDIRECT_ENDS}

    def reply(use, **chosen):
        is_secure = CODINGS[chosen.get("coding", "no coding")][0] in _SECURE_ONLY
        return Reply("https" if is_secure else chance.choice(["http", "https"]), use, **chosen)

    made = [reply("script", **{trait: name}) for trait, names in traits.items() for name in names]
    # A browser shows what it has of a document that breaks off, and runs nothing of such a script.
    ends = ((trait, name) for trait, names in traits.items() for name in names if name in _ALONE | _IN_FRAMES)
    made += [reply("frame", **{trait: name}) for trait, name in ends]
    made += [Reply("h2", "script", coding=name) for name in CODINGS]
    for _ in range(mixed):
        chosen = {each: chance.choice(sorted(traits[each].keys() - _ALONE)) for each in list(traits)[:3]}
        made.append(reply("script", **chosen))
    return made
