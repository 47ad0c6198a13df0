"""Reading a document's bytes as a browser does."""

import re

import turbohtml
import webencodings

_CHARSET = re.compile(r"""charset\s*=\s*["']?([^\s;"']+)""", re.IGNORECASE)


def charset_of(content_type: str) -> str | None:
    """The encoding that a Content-Type names, if it is one that browsers know."""
    named = _CHARSET.search(content_type)
    encoding = named and named[1].isascii() and webencodings.lookup(named[1])
    return encoding.name if encoding else None


def parse(body: bytes, content_type: str) -> turbohtml.Document:
    """The tree that a browser with scripts on would build."""
    return turbohtml.parse(body, encoding=charset_of(content_type), positions=False, scripting=True)
