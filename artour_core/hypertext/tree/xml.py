"""XML as feeds and sitemaps really come: with HTML's entities, bare ampersands and tags that are never closed."""

import html
import re

from artour_core.hypertext import dom
from artour_core.hypertext.document import charset_of, decoded

_MAX_DEPTH = 500
_NAME = r"[^\W\d][\w.-]*+(?::[^\W\d][\w.-]*+)?"
_MARKUP = re.compile(
    rf"""<!\[CDATA\[(?P<cdata>.*?)(?:\]\]>|\Z) | <!--.*?(?:-->|\Z) | <[!?][^<>\[]*+(?:>|\[.*?(?:\]\s*+>|\Z))
    | <(?P<end>/?)(?P<name>{_NAME})(?P<rest>(?:"[^"]*+"|'[^'<]*+'|[^<>])*+)>""",
    re.DOTALL | re.VERBOSE,
)
_ATTRIBUTE = re.compile(rf"""(?<![\w.:-])({_NAME})\s*=\s*(?:"([^"]*)"|'([^']*)'|(\S+))""")
# The semicolon is required, so that "?a=1&copy=2" stays an address.
_ENTITY = re.compile(r"&#?\w{1,32};")
_ILLEGAL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
_DECLARED = re.compile(rb"""\s*<\?xml[^>]*encoding\s*=\s*["']([\w.:-]+)""")


def namespaces_in(text: str) -> dict[str, str]:
    """A prefix stands for itself, so that a query spells names as the document does."""
    prefixes = set(re.findall(r"(?<![\w.-])([^\W\d][\w.-]*+):(?!:)", text)) - {"xml", "xmlns"}
    return {prefix: f"urn:{prefix}" for prefix in prefixes}


def xml_text(body: bytes, content_type: str) -> str:
    """By the charset that the type names, or else the one that the document declares."""
    declared = _DECLARED.match(body)
    label = declared[1].decode() if declared and not charset_of(content_type) else ""
    # A declaration that can be read as ASCII is not in UTF-16, whatever it says.
    is_usable = label and not label.lower().startswith("utf-16")
    return decoded(body, f"text/xml; charset={label}" if is_usable else content_type)


def parse_xml(body: bytes, content_type: str) -> dom.Document:
    """Default namespaces are dropped, and CDATA becomes text. Raises ValueError if it is beyond repair."""
    text = xml_text(body, content_type)
    try:
        return dom.parse_xml(_ILLEGAL.sub("", _well_formed(text)))
    except dom.HTMLParseError as error:
        raise ValueError(f"It is not XML ({error.error.code}).") from None


def _well_formed(text: str) -> str:
    parts: list[str] = []
    unclosed: list[str] = []
    names: set[str] = set()
    at = 0
    for tag in _MARKUP.finditer(text):
        if unclosed:
            parts += _escaped(text[at : tag.start()]), html.escape(tag["cdata"] or "")
        at, name = tag.end(), tag["name"]
        if tag["end"]:
            # The root stays open to the end, so that what follows it is not lost.
            while name in unclosed[1:]:
                parts.append(f"</{unclosed[-1]}>")
                if unclosed.pop() == name:
                    break
        elif name:
            is_empty = tag["rest"].endswith("/")
            values = {
                found[1]: found[2] or found[3] or found[4] or ""
                for found in _ATTRIBUTE.finditer(tag["rest"].removesuffix("/"))
                if found[1].partition(":")[0] != "xmlns"
            }
            names.update([name, *values])
            parts += f"<{name}", "".join(f' {key}="{_escaped(value)}"' for key, value in values.items())
            if unclosed and (is_empty or len(unclosed) >= _MAX_DEPTH):
                parts.append("/>")
            else:
                parts.append(">")
                unclosed.append(name)
    if not unclosed:
        return ""
    parts[0] += "".join(f' xmlns:{prefix}="{uri}"' for prefix, uri in namespaces_in(" ".join(names)).items())
    return "".join([*parts, _escaped(text[at:]), *(f"</{name}>" for name in reversed(unclosed))])


def _escaped(text: str) -> str:
    return html.escape(_ENTITY.sub(lambda entity: html.unescape(entity[0]), text))
