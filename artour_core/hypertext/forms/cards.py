"""Whether a submission holds a payment card's number or security code.

One number in ten passes the Luhn check by chance. So a number counts by its value only if it also has an issuer's
prefix and length, is grouped as cards are, and is not called something else, such as an order or a phone number.
"""

import re
from collections.abc import Callable, Iterator
from urllib.parse import unquote_plus

from stdnum import luhn

from artour_core.hypertext.forms.names import words_of
from artour_core.hypertext.forms.pages import Control
from artour_core.hypertext.forms.submissions import Field, Submission

AUTOCOMPLETE = re.compile("(?i)cc-(?:number|csc)")
_ISSUED = re.compile(
    r"""4\d{15}(\d{3})?                                              # Visa
    | (5[1-5]\d\d | 222[1-9] | 22[3-9]\d | 2[3-6]\d\d | 27[01]\d | 2720) \d{12}  # Mastercard
    | 3[47]\d{13}                                                    # American Express
    | (30[0-5] | 3[689]\d) \d{11}(\d\d)?                             # Diners Club
    | 35(2[89] | [3-8]\d) \d{12}                                     # JCB
    | (60\d | 64[4-9] | 65\d | 508) \d{13}                           # Discover and RuPay
    | 62\d{14,17}                                                    # UnionPay
    | (5018 | 5020 | 5038 | 5893 | 6304 | 6759 | 676[1-3]) \d{12,15} # Maestro
    | (220[0-4] | 5019 | 506[67] | 509\d | 636[23]) \d{12}           # Mir, Dankort and Elo
    """,
    re.VERBOSE,
)
# A run of digits that is no part of a longer number, a word, a decimal fraction or an international phone number.
_NUMBER = re.compile(
    r"""[2-6] (?<![\w+].) (?<!\d[.-].) \d{3}
    (?: \d{10,15}
      | (?<!\d\d\s\d{4}) (?P<gap>[\s.-]) (?: \d{6} (?P=gap) \d{4,5} | \d{4} (?P=gap) \d{4} (?P=gap) \d{4} )
        (?!(?P=gap)\d{4})
    ) (?! \w | [.-]\d )""",
    re.VERBOSE,
)
_NUMBER_NAME = re.compile(
    r"(credit|debit|payment|bank)_?card|(card|(^|_)cc)_?(number|num|no|nr)(_|\d|$)|(^|_)(card|cc|ccn|pan)_?\d?$"
    r"|karten_?n(umme)?r|kreditkarte|kaartnummer|kortnummer|num(ero)?_?(de_?|do_?)?(cart[aeo]|tarjeta)"
)
_CODE_NAME = re.compile(
    r"(^|_)(card|cc)?(cv[vcnd]|csc|ccv)2?(_?(code|number))?$|security_?code|card_?(code|verification)"
    r"|cryptogramme|pr(ü|ue)f(nummer|ziffer)|c[oó]digo_?(de_?)?segur"
)
_OTHER_CARD = re.compile(r"library|loyalty|member|reward|identity|student|(^|_)(id|sim)_?card")
_OTHER_NUMBER = re.compile(
    r"(order|invoice|imei(sv)?|phone|mobile|tracking|parcel|shipment|waybill|serial|barcode|reference|booking|ticket"
    r"|token|nonce|(^|_)(tel|fax|awb|ref|sku|ean|gtin|\w?id|ids))_?(number|num|no|nr|code)?_?\d?(_is)?$"
)
# A name with digits for its value, in JSON, in XML, or in a form that is too large or too broken to parse.
_NAMED_DIGITS = re.compile(
    r"""["&<] ([\w.\[\]\ -]{1,100}+) (?: \\?"\s{0,9}:\s{0,9}\\?"? | [=>] | "\r\n\r\n ) (\d[\d\ -]{2,22}) (?![\w.])""",
    re.VERBOSE,
)
_CONTEXT_CHARS = 40
_OVERLAP_CHARS = 256


def is_card_field(field: Field, controls: list[Control], is_marked: Callable[[str], bool]) -> bool:
    """`is_marked` tells the names that the site gives to card controls, for a field whose control is unknown."""
    value = field.value
    if not value:
        return False
    if any(AUTOCOMPLETE.search(each.element.attr("autocomplete") or "") for each in controls):
        return True
    if not controls and 3 <= len(_digits_of(value)) <= 19 and is_marked(field.name):
        return True
    names = [field.name, *(each.label for each in controls)]
    if any(_is_named_as_card(name, value) for name in names):
        return True
    if value.startswith(("{", "[", "<")) and not any(each.visible for each in controls):
        return _text_has_card(value)
    if _digits_of(value) and any(_names_other_number(name) for name in names):
        return False
    # What the page itself supplied, such as an article's example, is not the user's card.
    supplied = [default for each in controls for default in each.defaults]
    return any(not any(found[0] in each for each in supplied) for found in _numbers_in(value))


def parts_of_split_card(fields: tuple[Field, ...]) -> list[Field]:
    """Some forms take the number in four boxes."""
    parts = [
        field
        for field in fields
        if len(field.value or "") <= 6
        and _digits_of(field.value or "")
        and re.search("(?i)card|cc|pan", field.name)
    ]
    runs = (parts[at : at + 4] for at in range(len(parts) - 3))
    return next((run for run in runs if _is_issued("".join(each.value or "" for each in run))), [])


def text_has_card(submission: Submission) -> bool:
    """Searches a body that has no fields to go by, such as JSON."""
    text = ""
    for chunk in submission.chunks():
        text = text[-_OVERLAP_CHARS:] + chunk.decode(errors="replace")
        if _text_has_card(unquote_plus(text) if re.match(r'[^\s"]*&', text) else text):
            return True
    return False


def without_card_numbers(text: str) -> str:
    """Returns the text with the card numbers in it blotted out."""
    for number in {found[0] for found in _numbers_in(text)}:
        text = text.replace(number, "••••")
    return text


def _numbers_in(text: str) -> Iterator[re.Match[str]]:
    for found in _NUMBER.finditer(text):
        if _is_issued(_digits_of(found[0])) and not _names_other_number(_before(found)):
            yield found


def _text_has_card(text: str) -> bool:
    text = re.sub(r"\\[nrt]", "\n", text)
    named = set(_NAMED_DIGITS.findall(f"&{text}"))
    return any(_is_named_as_card(name, value) for name, value in named) or any(_numbers_in(text))


def _is_named_as_card(name: str, value: str) -> bool:
    """A mistyped number fails the Luhn check, and still gives away nearly all of the card."""
    length = len(_digits_of(value))
    if 12 <= length <= 19:
        return bool(_NUMBER_NAME.search(words := words_of(name))) and not _OTHER_CARD.search(words)
    return length in (3, 4) and bool(_CODE_NAME.search(words_of(name)))


def _names_other_number(name: str) -> bool:
    words = words_of(name)
    return bool(_OTHER_NUMBER.search(words)) and not re.search("card_?(id|ref)", words)


def _is_issued(digits: str) -> bool:
    return bool(_ISSUED.fullmatch(digits)) and luhn.is_valid(digits)


def _digits_of(value: str) -> str:
    """Returns nothing for a value that is more than a number with its gaps."""
    digits = re.sub(r"[\s.-]", "", value) if len(value) <= _CONTEXT_CHARS else ""
    return digits if digits.isdecimal() else ""


def _before(found: re.Match[str]) -> str:
    return found.string[max(found.start() - _CONTEXT_CHARS, 0) : found.start()]
