"""Puts a submission's values back into the page that it came from.

Only the tags that change are rewritten, in the source. So the values are there before the page's own scripts
build their widgets, and whether or not scripts may run at all.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterable, Mapping
from html import escape

from artour_core.hypertext.dom import Element
from artour_core.hypertext.encodings import encode
from artour_core.hypertext.forms.pages import BUTTONS, Control, Form, Page
from artour_core.hypertext.forms.submissions import one_line_end

type Values = Mapping[str, list[str]]


class Rewrite:
    """Changes to a page's tags, applied together."""

    def __init__(self, page: Page) -> None:
        self._page = page
        self._attributes: dict[Element, dict[str, str | None]] = {}
        self._texts: dict[Element, str] = {}
        self._replacements: dict[Element, str] = {}

    def set(self, element: Element, **attributes: str | None) -> None:
        """None removes an attribute. An underscore in a name stands for a hyphen."""
        changes = {name.replace("_", "-"): value for name, value in attributes.items()}
        self._attributes.setdefault(element, {}).update(changes)

    def set_text(self, textarea: Element, text: str) -> None:
        self._texts[textarea] = text

    def replace(self, element: Element, markup: str) -> None:
        self._replacements[element] = markup

    def result(self) -> tuple[bytes, str]:
        """The page and its Content-Type."""
        # The parser counts its offsets after it has made line ends alike.
        source, pieces, at = one_line_end(self._page.text), [], 0
        for start, end, text in sorted(self._splices(source)):
            pieces += [source[at:start], text]
            at = end
        encoding = "utf-8" if self._page.encoding.startswith("utf-16") else self._page.encoding
        data = encode("".join(pieces) + source[at:], encoding)
        return data, f"text/html; charset={encoding}"

    def _splices(self, source: str) -> list[tuple[int, int, str]]:
        splices = []
        for element, changes in self._attributes.items():
            if location := element.source_location:
                spans = (span for name, span in location.attrs.items() if name not in changes)
                kept = [source[span.start_offset : span.end_offset] for span in spans]
                new = [f'{name}="{escape(value)}"' for name, value in changes.items() if value is not None]
                tag = f"<{' '.join([element.tag, *new, *kept])}>"
                splices.append((location.start_tag.start_offset, location.start_tag.end_offset, tag))
        for element, text in self._texts.items():
            if (location := element.source_location) and location.end_tag:
                # Browsers drop the first line end in a textarea.
                splices.append(
                    (location.start_tag.end_offset, location.end_tag.start_offset, f"\n{escape(text)}")
                )
        for element, markup in self._replacements.items():
            if location := element.source_location:
                last = location.end_tag or location.start_tag
                splices.append((location.start_tag.start_offset, last.end_offset, markup))
        return splices


class _Unplaced:
    """The values of one name that no control has taken yet."""

    def __init__(self, values: Iterable[str] = ()) -> None:
        self._in_order = deque(values)
        self._counts = Counter(self._in_order)
        self._to_skip: Counter[str] = Counter()

    def take(self, value: str) -> bool:
        if is_there := self._counts[value := one_line_end(value)] > 0:
            self._counts[value] -= 1
            self._to_skip[value] += 1
        return is_there

    def take_first(self) -> str | None:
        while self._in_order:
            if not self._to_skip[value := self._in_order.popleft()]:
                self._counts[value] -= 1
                return value
            self._to_skip[value] -= 1
        return None


def fill(rewrite: Rewrite, form: Form, values: Values) -> None:
    """Controls that share a name take its values in turn."""
    left = defaultdict(_Unplaced, {name: _Unplaced(each) for name, each in values.items()})
    controls = [each for each in form.controls if each.name and each.kind not in BUTTONS]
    enabled = {each.name for each in controls if not each.disabled}
    for control in controls:
        if control.disabled:
            if control.name in enabled or control.name not in values:
                continue
            # It was submitted, so a script had enabled it.
            rewrite.set(control.element, disabled=None)
        _fill_control(rewrite, control, left[control.name])


def untouched_values(form: Form) -> dict[str, list[str]]:
    """What a form submits as it stands, apart from its buttons and files."""
    values: dict[str, list[str]] = {}
    for control in form.controls:
        if control.name and not control.disabled and control.kind not in BUTTONS and control.kind != "file":
            values.setdefault(control.name, []).extend(control.defaults)
    return values


def option_value(option: Element) -> str:
    return " ".join(option.text.split()) if (value := option.attr("value")) is None else value


def _fill_control(rewrite: Rewrite, control: Control, left: _Unplaced) -> None:
    element = control.element
    if control.kind == "file":
        # The file that was chosen is kept, though no page can show it in this control.
        rewrite.set(element, required=None)
    elif control.kind in ("checkbox", "radio"):
        value = element.attr("value")
        rewrite.set(element, checked="" if left.take("on" if value is None else value) else None)
    elif control.kind == "select":
        has_room = True
        for option in element.select("option"):
            is_chosen = has_room and left.take(option_value(option))
            has_room &= not is_chosen or element.attr("multiple") is not None
            if is_chosen != (option.attr("selected") is not None):
                rewrite.set(option, selected="" if is_chosen else None)
    elif (text := left.take_first()) is not None:
        if control.kind == "textarea":
            rewrite.set_text(element, text)
        else:
            rewrite.set(element, value=text)
