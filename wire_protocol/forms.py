"""What crosses the link with a delayed form, and what comes back."""

from typing import Literal

from msgspec import Struct

type Outcome = Literal["done", "refused", "needs-sign-in", "conflict", "unknown", "failed"]


class SignIn(Struct, frozen=True, array_like=True, omit_defaults=True):
    """Evidence of who saw a page. It holds short digests, never a name or a cookie."""

    signed_in: bool | None = None
    """True if the page offers to sign out, False if it offers only to sign in, None if it does neither."""
    account: bytes = b""
    """Digest of the words around the sign-out control, which usually name the user."""
    cookies: bytes = b""
    """Digests of the cookies that may carry a sign-in, joined."""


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
