"""What crosses the link with a delayed form, and what comes back."""

from typing import Literal

from msgspec import Struct

type Outcome = Literal["done", "refused", "needs-sign-in", "conflict", "unknown", "failed"]

UNCONFIRMED = "Sent, not confirmed"
"""How the note of a form opens that is done, but with no evidence that the site took it."""


class SignIn(Struct, frozen=True, array_like=True, omit_defaults=True):
    """Evidence of who saw a page. It holds short digests, never a name or a cookie."""

    signed_in: bool | None = None
    """True if the page offers to sign out, False if it offers only to sign in, None if it does neither."""
    account: bytes = b""
    """Digest of the words around the sign-out control, which usually name the user."""
    cookies: bytes = b""
    """Digests of the cookies that may carry a sign-in, joined."""


class Lifted(Struct, frozen=True, array_like=True, omit_defaults=True):
    """A value that a script took from its page or from a cookie, and put in a request."""

    name: str
    """What the page and the request call it."""
    value: str
    place: str
    """The text that stood just before it in the page's source and nowhere else, or the cookie's name."""
    is_from_cookie: bool = False
    is_in_header: bool = False


class Upload(Struct, frozen=True, array_like=True):
    """A file that a page's script tried to send ahead of its form, and that now goes just before the form."""

    method: str
    url: str
    fields: list[tuple[str, str]]
    """Its header fields, less the cookies, which are the form's."""
    size: int


class FormCheck(Struct, frozen=True, array_like=True, omit_defaults=True):
    """The copy of a form that was filled in, for the SSI to compare with the form as it is now."""

    page_url: str
    """Empty when it is the request's own URL, as it usually is."""
    shared_names: int = 0
    """How many of the submitted names the form had. The SSI finds the form again by those names."""
    named_button: bool = False
    """Whether the submission names one of the form's buttons."""
    defaults: bytes = b""
    """For each visible field that was not blank, digests of its name and of its default, joined."""
    sign_in: SignIn = SignIn()
    encoding: str = "utf-8"
    row_keys: tuple[str, ...] | None = None
    """If the page had look-alike forms, the hidden fields that tell this one apart, besides its action."""
    token_names: tuple[str, ...] = ()
    """The user's own additions to the known anti-forgery tokens."""
    signed_in_again: bool = False
    """Waives new cookies. The page must still show the same account."""
    other_sign_in: bool = False
    """Waives any change of sign-in, short of one that has lapsed."""
    despite_conflict: bool = False
    """Waives changed values, and a form that is gone."""
    only_fetches: bool = False
    """The user wants the form as it is now, to edit on. Nothing is sent."""
    lead_in: str = ""
    """The address that redirected to the page, if that gave the form an id. Asking it again gives a new page."""
    page_use: Literal["any", "same", "new"] = "any"
    """It is "same" if the site holds a file under the page's id, and "new" if that id has been used."""
    is_scripts: bool = False
    """The request is a script's, so the page has no form to compare, and only its sign-in and tokens count."""
    lifted: tuple[Lifted, ...] = ()


class Seen(Struct, frozen=True, array_like=True):
    """What a saved read showed of the record that a script's write changes, for the SSI to read it again."""

    url: str
    id: str
    """That of the record's object in the reply. Empty if the record is the whole reply."""
    fields: tuple[tuple[str, str, bytes], ...]
    """For each value: its path in the write, its path in the record, and a digest of what it was."""


class Verdict(Struct, frozen=True, array_like=True, omit_defaults=True):
    state: Outcome
    note: str
    sent: bool = False
    """Whether any of the request may have reached the origin."""
    checked: bool = False
    """Whether the form was fetched again and compared first."""
    theirs: tuple[tuple[str, tuple[str, ...]], ...] = ()
    """For a conflict: each changed field's name, and its values on the server now."""
    confirm: Literal["signed_in_again", "other_sign_in"] | None = None
    """Set when `needs-sign-in` only asks for consent: the waiver in `FormCheck` that gives it."""
    page_by_get: bool = False
    """Whether the page that comes with this answered a GET, so that a form in it can be checked in its turn."""


NEW_COOKIES = Verdict(
    "needs-sign-in",
    "Not sent: your sign-in has changed since you filled this in. Send it if you are the same user.",
    confirm="signed_in_again",
)
