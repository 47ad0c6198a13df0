"""What a site says of a submission in a page."""

import re

from artour_core.hypertext.dom import Element
from artour_core.hypertext.forms.names import words_of
from artour_core.hypertext.forms.pages import Page
from artour_core.hypertext.forms.remarks import BAD_NAME, GOOD_NAME, Remarks, is_short_complaint
from artour_core.hypertext.forms.script_remarks import remarks_in_script
from artour_core.hypertext.text import text_in

_NOTICE = re.compile(
    r"(^|_)(alert|flash|notice|toast|notification|banner|messagelist|messages|errornote)(_|$)"
)
_HIDDEN = re.compile(r"(^|_)(hidden|hide|d_none|invisible|template)(_|$)")
_ERROR_HEADING = re.compile(r"(?i)^(\w+ )?error\b(?! \w)|^(access|permission) denied|^something went wrong")
_FLASH = re.compile(r"(^|_)(alert|flash|toast)(_|$)")
_WARNING = re.compile(r"(^|_)warning(_|$)")
_MARKED_INVALID = "form [aria-invalid=true], form .is-invalid"


def remarks_in_page(page: Page, *, only_notices: bool = False) -> Remarks:
    """`only_notices` is for a page that a redirect led to, whose content may have errors of its own."""
    text = " ".join(text_in(page.document).split())
    if not text:
        return remarks_in_script("\n".join(each.text for each in page.document.select("script:not([src])")))
    errors, successes, others = [], [], []
    for element in page.document.select("[class], [role=alert], [id*=rror], [id*=flash], #alert, #warning"):
        kind = _kind_of(element)
        is_bad, is_good = BAD_NAME.search(kind), GOOD_NAME.search(kind)
        is_flash = _FLASH.search(kind) or (not only_notices and _WARNING.search(kind))
        if not (is_bad or is_good or is_flash) or not (words := _words_shown(element)):
            continue
        is_notice = _NOTICE.search(kind) or (
            isinstance(element.parent, Element) and _NOTICE.search(_kind_of(element.parent))
        )
        if is_bad:
            errors += [words] if is_notice or not only_notices else []
        elif is_good:
            successes += [words] if is_notice else []
        else:
            others.append(words)
    if not errors and not successes and not only_notices:
        headings = (each.text.strip() for each in page.document.select("title, h1"))
        if any(map(_ERROR_HEADING.search, headings)) or is_short_complaint(text):
            errors.append(text)
    return Remarks(_outermost(errors), _outermost(successes or ([] if errors else others)), bool(successes))


def errors_in_forms(page: Page) -> tuple[str, ...]:
    """What a page's forms say is wrong with their fields, as they do when a refusal redirects back to them."""
    marked = page.document.select(_MARKED_INVALID)
    beside = [each.parent for each in marked if isinstance(each.parent, Element)]
    messages = [
        *(each for each in page.document.select("form [class]") if BAD_NAME.search(_kind_of(each))),
        *(each for parent in beside for each in parent.select("[class*=invalid], [role=alert]")),
    ]
    return _outermost(list(filter(None, map(_words_shown, messages)))) + (("",) if marked else ())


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
            or (each.tag not in ("html", "body") and _hides(each.attr("class") or ""))
        ):
            return ""
    return " ".join(text_in(element).split())


def _hides(classes: str) -> bool:
    """A class may hide only what overflows its element, or hide it only on some screens, as "md:hidden" does."""
    return any(
        _HIDDEN.search(words_of(each)) for each in classes.split() if not re.search("overflow|:", each)
    )


def _outermost(texts: list[str]) -> tuple[str, ...]:
    kept: list[str] = []
    for text in texts[:50]:
        if not any(text in earlier for earlier in kept):
            kept.append(text)
    return tuple(kept)
