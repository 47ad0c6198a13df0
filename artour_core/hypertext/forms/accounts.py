"""What a page shows of its reader's sign-in."""

import re
from urllib.parse import parse_qs, urlsplit

from artour_core.hypertext.dom import Element
from artour_core.hypertext.forms.pages import Page
from artour_core.hypertext.text import text_in

MAX_ACCOUNT_CHARS = 400
MAX_CAPTION_CHARS = 40
MAX_SIGN_IN_CHARS = 300
_TYPED = ("text", "email", "password", "textarea", "search")

# Addresses are mostly English whatever the page's language, so they are searched as well as captions.
_SIGN_OUT = re.compile(
    r"(?i)(log|sign)[ _-]?(out|off)(?![a-z])|abmelden|d[ée]connexion|cerrar sesi|ログアウト"
)
_SIGN_IN = re.compile(
    r"(?i)(?<![bao])(log|sign)[ _-]?(in|on)(?![a-z])|anmelden|\bconnexion|iniciar sesi|ログイン"
)
_SIGN_IN_PROGRAM = re.compile(r"(?i)/[a-z]+[_-](log|sign)[_-]?(in|on)\.(php|aspx?|jsp|cgi|do)$")
_SINGLE_SIGN_ON = re.compile(r"(?i)/(sso|saml2?|oauth2?|authorize|openid-connect|sessions?/new)(/|$)")


def signed_in(page: Page) -> bool | None:
    """True if it offers to sign out, False if it offers only to sign in, None if it does neither."""
    if _offers(page, _SIGN_OUT):
        return True
    return False if _offers(page, _SIGN_IN) or has_sign_in_form(page) else None


def account_words(page: Page) -> str:
    """The words beside the sign-out controls, where sites name the user. Counts of messages are left out."""
    words = " ".join(_surroundings(control) for control in _offers(page, _SIGN_OUT)).split()
    return " ".join(word for word in words if not re.fullmatch(r"\W*\d{1,3}\W*", word))


def has_sign_in_form(page: Page) -> bool:
    return any(sum(each.kind == "password" for each in form.controls) == 1 for form in page.forms)


def is_sign_in_page(page: Page) -> bool:
    """Whether signing in is what the page is for, as opposed to a page with a sign-in box at its side."""
    if signed_in(page):
        return False
    headings = " ".join(each.text for each in page.document.select("title, h1"))
    if is_sign_in_url(page.url):
        return True
    return has_sign_in_form(page) and (bool(_SIGN_IN.search(headings)) or _has_little_else(page))


def is_sign_in_url(url: str) -> bool:
    parts = urlsplit(url)
    # A whole step of the address must say so: "/help/why-login-fails" does not.
    steps = re.split(r"[/&=:.]|%3A", f"{parts.path}/{parts.query}")
    return bool(_SINGLE_SIGN_ON.search(parts.path) or _SIGN_IN_PROGRAM.search(parts.path)) or any(
        re.fullmatch(r"(?i)(user)?(log|sign)[_-]?(in|on)", step) for step in steps
    )


def is_sign_in_step(url: str) -> bool:
    """Also an address by which a single sign-on hands over, or hands back."""
    names = parse_qs(urlsplit(url).query).keys()
    is_handing_over = {"code", "state"} <= names or {"client_id", "redirect_uri"} <= names
    return is_sign_in_url(url) or is_handing_over or "SAMLRequest" in names


def is_sign_out_url(url: str) -> bool:
    return bool(_SIGN_OUT.search(" ".join(urlsplit(url)[2:4])))


def _has_little_else(page: Page) -> bool:
    """Whatever its language, a page is for signing in if it asks only for a name and a password, and says little."""
    typed = [each for form in page.forms for each in form.controls if each.kind in _TYPED]
    return (
        len(typed) == 2
        and len(text_in(page.document)) < MAX_SIGN_IN_CHARS
        and not page.document.select_one("article")
    )


def _offers(page: Page, pattern: re.Pattern[str]) -> list[Element]:
    def says_so(element: Element) -> bool:
        address = element.attr("href") or element.attr("action") or ""
        caption = "" if element.tag == "form" else (element.attr("value") or "") + element.text.strip()
        return bool(pattern.search(address) or (len(caption) < MAX_CAPTION_CHARS and pattern.search(caption)))

    return list(filter(says_so, page.document.select("a[href], form[action], button, input[type=submit]")))


def _surroundings(control: Element) -> str:
    own = _shown(control)
    for ancestor in control.ancestors:
        if not isinstance(ancestor, Element) or ancestor.tag == "body":
            break
        if (around := _shown(ancestor)) != own:
            return around if len(around) <= MAX_ACCOUNT_CHARS else own
    return own


def _shown(element: Element) -> str:
    """Of a long text, only enough to tell that it is too long."""
    text = ""
    for words in element.stripped_strings:
        if len(text := f"{text} {words}".lstrip()) > MAX_ACCOUNT_CHARS:
            break
    return text
