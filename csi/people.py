"""The people who use one CSI, and their log-ins."""

import hashlib
import re
import secrets
from dataclasses import dataclass
from pathlib import Path

from artour_core.storage.database import Database, Statement
from csi.errors import UserError

MAX_PEOPLE = 100
# None of these is mistaken for another when it is read from a slip of paper and typed on a phone.
_PASSWORD_LETTERS = "abcdefghjkmnpqrstuvwxyz23456789"


@dataclass(frozen=True)
class Person:
    """Someone with a queue, saved pages and jobs of their own."""

    number: int
    """It is never given to another."""
    name: str
    is_admin: bool

    @property
    def is_owner(self) -> bool:
        return self.number == 0

    @property
    def key(self) -> str:
        """Stands for this person on the link and in the meter."""
        return "" if self.is_owner else str(self.number)

    def folder_in(self, box: Path) -> Path:
        return box if self.is_owner else box / "people" / self.key


OWNER = Person(0, "owner", is_admin=True)
"""The first person, who is there without being added. Commands on the box act as the owner."""


class People:
    """The list of people. Passwords are made here, and are too long to guess, so a plain digest guards them."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._by_token: dict[str, Person] = {}
        self._load()

    def all(self) -> list[Person]:
        return [
            OWNER,
            *sorted(
                (each for each in self._by_token.values() if not each.is_owner), key=lambda each: each.name
            ),
        ]

    @property
    def has_log_ins(self) -> bool:
        """True once anybody has been added. From then on everybody logs in."""
        return any(not person.is_owner for person in self._by_token.values())

    def named(self, name: str) -> Person:
        for person in self.all():
            if person.name == _folded(name):
                return person
        raise UserError(f"There is nobody named {name[:100]!r}. `artour person list` shows who there is.")

    def token_for(self, name: str, password: str) -> str | None:
        """Stands for a right log-in until its password changes or its person is removed."""
        token = _token(_folded(name), _digest(password))
        return token if token in self._by_token else None

    def holder_of(self, token: str) -> Person | None:
        return self._by_token.get(token)

    async def add(self, name: str, *, is_admin: bool) -> tuple[Person, str]:
        """Returns the new person and their password."""
        # Browsers differ in how they encode other letters in a log-in.
        if not re.fullmatch(r"[a-z0-9][a-z0-9._-]{0,39}", name := _folded(name)):
            raise UserError(
                f"{name[:100]!r} will not do for a name. Use up to 40 letters from a to z, digits, dots and dashes."
            )
        names = [person.name for person in self.all()]
        if name in names:
            raise UserError(f"There is already somebody named {name}.")
        if len(names) >= MAX_PEOPLE:
            raise UserError(f"One CSI serves at most {MAX_PEOPLE} people. Remove somebody first.")
        password = _new_password()
        sql = "INSERT INTO people (name, is_admin, password_digest) VALUES (?, ?, ?)"
        await self._write((sql, (name, is_admin, _digest(password))))
        return self.named(name), password

    async def new_password(self, person: Person) -> str:
        password = _new_password()
        row = person.number, person.name, person.is_admin, _digest(password)
        await self._write(("REPLACE INTO people VALUES (?, ?, ?, ?)", row))
        return password

    async def remove(self, person: Person) -> None:
        await self._write(("DELETE FROM people WHERE number = ?", (person.number,)))

    async def _write(self, statement: Statement) -> None:
        await self._db.write(statement, durable=True)
        self._load()

    def _load(self) -> None:
        rows = self._db.rows("SELECT number, name, is_admin, password_digest FROM people")
        self._by_token = {
            _token(name, digest): Person(number, name, bool(is_admin))
            for number, name, is_admin, digest in rows
        }


def _token(name: str, password_digest: bytes) -> str:
    return f"{name} {password_digest.hex()}"


def _folded(typed: str) -> str:
    """A phone's keyboard may add a capital letter or a space."""
    return typed.strip().lower()


def _new_password() -> str:
    return "-".join("".join(secrets.choice(_PASSWORD_LETTERS) for _ in range(4)) for _ in range(4))


def _digest(password: str) -> bytes:
    return hashlib.sha256(_folded(password).encode(errors="replace")).digest()
