"""Writes the forms of a text page. One that cannot be sent without scripts is disabled, and says so."""

from artour_core.hypertext.dom import Element
from artour_core.hypertext.forms.pages import BUTTONS, Form, Page
from artour_core.hypertext.text_form.markup import escaped, start_tag

FULL_PAGE_PATH = "/.artour.web.express/full"
"""The CSI answers a link to this with the full form of the page that the link is on."""
_KEPT = (
    *("type", "name", "value", "checked", "disabled", "readonly", "required", "multiple", "placeholder"),
    *("min", "max", "step", "minlength", "maxlength", "pattern", "accept", "autocomplete", "aria-label"),
    *("formmethod", "formenctype", "formnovalidate"),
)
_NEEDS_SCRIPTS = (
    f"<p><mark>This form needs scripts. <a href={FULL_PAGE_PATH} referrerpolicy=same-origin>Open the full page</a>"
    " to fill it in.</mark></p>"
)


class Controls:
    """Knows the form of each control, which need not enclose it once the page has been rearranged."""

    def __init__(self, page: Page) -> None:
        self._url = page.url
        self._forms = {form.element: form for form in page.forms}
        self._plain = {form.element: form for form in page.forms if _is_plain(form, page.url)}
        self._owners = {control.element: form for form in self._plain.values() for control in form.controls}
        self._labelled = {label.attr("for") for label in page.document.select("label[for]")}

    def form(self, element: Element, content: str) -> str:
        if not (form := self._plain.get(element)):
            controls = self._forms[element].controls if element in self._forms else []
            fields = sum(each.visible and each.kind not in BUTTONS for each in controls)
            # A drawing has its own note.
            note = _NEEDS_SCRIPTS if fields > 1 and not element.select_one("artour-note") else ""
            return f"<div>{note}{content}</div>" if content.strip() else ""
        is_post = form.method == "POST"
        attributes = {
            "id": f"form-{form.index}",
            "action": None if form.action == self._url else form.action,
            "method": "post" if is_post else None,
            "enctype": element.attr("enctype") if is_post else None,
            "accept-charset": None if form.encoding == "utf-8" else form.encoding,
            "novalidate": element.attr("novalidate"),
        }
        return f"{start_tag('form', attributes)}{content}</form>"

    def control(self, element: Element, enclosing: Element | None, caption: str, *, is_hidden: bool) -> str:
        """`enclosing` is the form that it is written in, and `caption` is what a button says."""
        kind = (element.attr("type") or "").lower()
        if not (form := self._owners.get(element)):
            return caption if element.tag == "button" else "" if is_hidden else _dead(element, kind)
        if kind in ("button", "reset") or (is_hidden and not element.attr("name")):
            return ""
        attributes = {name: element.attr(name) for name in _KEPT}
        attributes["id"] = element.attr("id") if element.attr("id") in self._labelled else None
        attributes["form"] = None if enclosing == form.element else f"form-{form.index}"
        if element.attr("formaction"):
            attributes["formaction"] = next(form.target(c)[1] for c in form.controls if c.element == element)
        if is_hidden and kind != "hidden":
            attributes |= {"hidden": "", "required": None}
        if kind == "image":
            attributes["alt"] = element.attr("alt") or "Send"
        start = start_tag(element.tag, attributes)
        match element.tag:
            case "textarea":
                return f"{start}\n{escaped(element.text)}</textarea>"
            case "select":
                return f"{start}{''.join(map(_option, element.select('option')))}</select>"
            case "button":
                return f"{start}{caption.strip() or escaped(element.attr('aria-label') or 'Send')}</button>"
        return start


def _is_plain(form: Form, page_url: str) -> bool:
    """Whether a browser can send it by itself: with a button, or with Enter in its one line."""
    lines = [
        each
        for each in form.controls
        if each.kind not in BUTTONS | {"select"} and each.visible and not each.disabled
    ]
    can_be_sent = form.buttons or (form.method == "GET" and len(lines) == 1)
    has_names = form.names or form.method == "POST" or form.action != page_url
    is_scripted = (form.element.attr("action") or "").strip().lower().startswith("javascript:")
    return bool(
        can_be_sent and has_names and not is_scripted and not form.element.select_one("[data-sitekey]")
    )


def _option(option: Element) -> str:
    attributes = {name: option.attr(name) for name in ("value", "selected", "disabled")}
    return start_tag("option", attributes) + escaped(" ".join(option.text.split()))


def _dead(element: Element, kind: str) -> str:
    """A field that nothing would send shows only what it holds."""
    if element.tag == "textarea":
        return f"<pre>{escaped(element.text)}</pre>" if element.text.strip() else ""
    if element.tag == "select":
        chosen = element.select_one("option[selected]") or element.select_one("option")
        return f" {escaped(chosen.text)} " if chosen else ""
    if kind in ("checkbox", "radio"):
        return "☑ " if element.attr("checked") is not None else "☐ "
    return "" if kind in ("hidden", "password", "image") else f" {escaped(element.attr('value') or '')} "
