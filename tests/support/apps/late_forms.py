"""What can happen between filling in a form and its delivery, and how each case must end.

For each case: `app.write(name, ORIGINAL)`, sign in as the first user, open `app.edit_path(name)`, enter
`case.values(app, name)` and submit with the link down. Then `await case.meanwhile(app, name, user)` and
deliver. `user` is any client with `async sign_in(user_name)`, so a real browser can play the part.
"""

from collections.abc import Callable
from dataclasses import dataclass

from tests.support.apps.app import USERS, Stored

ME, COLLEAGUE = USERS
ORIGINAL = "The roof is sound."
MINE = "The roof leaks.\n\nBuckets are out: 3 × 10 ℓ & more."
THEIRS = "The roof was replaced."

UNTOUCHED, SAVED = Stored(ORIGINAL, COLLEAGUE), Stored(MINE, ME)


async def nothing(app, name, user):
    pass


async def sign_in_expires(app, name, user):
    app.expire_sign_ins()


async def signs_in_again(app, name, user):
    app.expire_sign_ins()
    await user.sign_in(ME)


async def colleague_signs_in(app, name, user):
    """While its author's session lasted, the form would go as its author."""
    app.expire_sign_ins()
    await user.sign_in(COLLEAGUE)


async def colleague_edits(app, name, user):
    app.write(name, THEIRS)


async def colleague_deletes(app, name, user):
    app.delete(name)


@dataclass(frozen=True)
class Case:
    name: str
    meanwhile: Callable
    state: str
    stored: Stored | None
    spoils: str = ""

    def values(self, app, name):
        """What to put into the form's controls, hidden ones included."""
        field, invalid = app.invalid_input
        spoiled = {"token": {app.token_field: "0" * 32}, "input": {field: invalid.format(name=name)}}
        return {app.text_field: MINE} | spoiled.get(self.spoils, {})


CASES = [
    Case("staletoken", nothing, "done", SAVED, spoils="token"),
    Case("expired", sign_in_expires, "needs-sign-in", UNTOUCHED),
    Case("signedinagain", signs_in_again, "needs-sign-in", UNTOUCHED),
    Case("anotheruser", colleague_signs_in, "needs-sign-in", UNTOUCHED),
    Case("invalid", nothing, "refused", UNTOUCHED, spoils="input"),
    Case("edited", colleague_edits, "conflict", Stored(THEIRS, COLLEAGUE)),
    Case("deleted", colleague_deletes, "conflict", None),
]
