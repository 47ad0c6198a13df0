"""The forms of a page, as a browser that runs no script of the page would build them."""

from bisect import bisect_right
from collections import defaultdict
from dataclasses import dataclass, field
from functools import cached_property
from itertools import islice

from artour_core.hypertext import dom
from artour_core.hypertext.document import encoding_named, parse
from artour_core.hypertext.dom import Document, Element, Namespace, Text, TokenType
from artour_core.hypertext.encodings import decode_document
from artour_core.hypertext.forms.submissions import one_line_end
from wire_protocol.http import resolved_url

URLENCODED = "application/x-www-form-urlencoded"
BUTTONS = frozenset({"submit", "image", "reset", "button"})
CHOICES = frozenset({"checkbox", "radio", "select"})
# A label that is never closed holds all the rest of the form.
_MAX_LABEL_NODES = 40

type _Position = tuple[int, int]


@dataclass(frozen=True, slots=True)
class Control:
    name: str
    kind: str
    """An input's or a button's type, or "select" or "textarea"."""
    defaults: tuple[str, ...]
    """What it submits if it is left alone; for a button, if it is pressed."""
    label: str
    disabled: bool
    element: Element

    @property
    def visible(self) -> bool:
        """Whether it is for the user. Styles do not count: a rich editor hides the textarea that it fills."""
        return self.kind != "hidden"


@dataclass
class Form:
    index: int
    method: str
    action: str
    enctype: str
    encoding: str
    element: Element
    base_url: str
    controls: list[Control] = field(default_factory=list)

    @property
    def names(self) -> set[str]:
        return {control.name for control in self.controls if control.name}

    @property
    def buttons(self) -> list[Control]:
        return [each for each in self.controls if each.kind in ("submit", "image") and not each.disabled]

    @cached_property
    def hidden(self) -> dict[str, str]:
        return {each.name: each.defaults[0] for each in self.controls if not each.visible and each.name}

    def target(self, button: Control | None) -> tuple[str, str]:
        """The method and the URL that pressing this button leads to."""
        if button is None:
            return self.method, self.action
        method, action = button.element.attr("formmethod"), button.element.attr("formaction")
        return _method(method) if method else self.method, _resolve(self.base_url, action) or self.action


@dataclass(frozen=True, slots=True)
class Page:
    url: str
    encoding: str
    text: str
    """The decoded source, which the elements' source locations refer to."""
    document: Document
    forms: list[Form]


def parse_page(source: bytes, content_type: str, url: str) -> Page:
    text, encoding = decode_document(source, parse(source, content_type).encoding or "utf-8")
    document = dom.parse(text, source_locations=True, scripting=True)
    return Page(url, encoding, text, document, _forms(document, text, url, encoding))


def _forms(document: Document, text: str, url: str, encoding: str) -> list[Form]:
    base = document.select_one("base[href]")
    base_url = _resolve(url, base.attr("href") if base else None) or url
    forms = {
        element: _form(index, element, url, base_url, encoding)
        for index, element in enumerate(_live(document, "form"))
    }
    if not forms:
        return []
    by_id = {element.attr("id"): element for element in reversed(_live(document, "[id]"))}
    by_position = {element.position: element for element in forms}
    labels = defaultdict(str, {label.attr("for"): label.text for label in document.select("label[for]")})
    changes, open_forms = _form_pointer(text)
    for element in _live(document, "input, select, textarea, button"):
        if (owner_id := element.attr("form")) is not None:
            owner = by_id.get(owner_id)
        else:
            opened_at = open_forms[bisect_right(changes, element.position or (0, 0))]
            owner = (opened_at and by_position.get(opened_at)) or element.closest("form")
        if owner is not None and owner in forms:
            forms[owner].controls.append(_control(element, labels[element.attr("id")]))
    return list(forms.values())


def _live(document: Document, selector: str) -> list[Element]:
    """What a template holds is not part of the page, and an input inside SVG or MathML is no control."""
    inert = {each for template in document.select("template") for each in template.select(selector)}
    return [
        element
        for element in document.select(selector)
        if element not in inert and element.namespace is Namespace.HTML
    ]


def _form_pointer(text: str) -> tuple[list[_Position], list[_Position | None]]:
    """Where the HTML parser's form element pointer changes, and the form that it names before and after each.

    The tree does not show it: in `<table><form><tr>` the form ends up empty, yet owns the controls below.
    """
    changes: list[_Position] = []
    open_forms: list[_Position | None] = [None]
    templates = 0
    for token in dom.tokenize(text, capture_attributes=False):
        starts = token.type is TokenType.START_TAG
        if token.tag == "template":
            templates = max(0, templates + (1 if starts else -1))
        elif token.tag == "form" and not templates and starts == (open_forms[-1] is None):
            changes.append((token.line, token.col))
            open_forms.append(changes[-1] if starts else None)
    return changes, open_forms


def _form(index: int, element: Element, url: str, base_url: str, page_encoding: str) -> Form:
    accepted = map(encoding_named, (element.attr("accept-charset") or "").replace(",", " ").split())
    encoding = next(filter(None, accepted), page_encoding)
    enctype = (element.attr("enctype") or "").lower()
    return Form(
        index,
        _method(element.attr("method") or ""),
        _resolve(base_url, element.attr("action")) or url,
        enctype if enctype in ("multipart/form-data", "text/plain") else URLENCODED,
        "utf-8" if encoding.startswith("utf-16") or encoding == "replacement" else encoding,
        element,
        base_url,
    )


def _control(element: Element, label: str) -> Control:
    kind = element.tag
    if kind in ("input", "button"):
        kind = (element.attr("type") or ("text" if kind == "input" else "submit")).lower()
    value = element.field_value
    if kind == "file" or (kind in ("checkbox", "radio") and not element.checked):
        value = None
    values = [] if value is None else [value] if isinstance(value, str) else value
    if kind in BUTTONS:
        label = element.text or element.attr("value") or element.attr("alt") or ""
    elif not label and (around := element.closest("label")):
        label = _text_beside(element, around)
    label = label or element.attr("aria-label") or element.attr("placeholder") or ""
    return Control(
        element.attr("name") or "",
        kind,
        tuple(map(one_line_end, values)),
        " ".join(label.split()).rstrip(":"),
        element.matches(":disabled"),
        element,
    )


def _text_beside(control: Element, label: Element) -> str:
    own = set(control.descendants)
    nodes = islice((node for node in label.descendants if node not in own), _MAX_LABEL_NODES)
    return "".join(node.text for node in nodes if isinstance(node, Text))


def _method(attribute: str) -> str:
    return attribute.upper() if attribute.upper() in ("POST", "DIALOG") else "GET"


def _resolve(base_url: str, reference: str | None) -> str:
    return (reference and reference.strip() and resolved_url(base_url, reference)) or ""
