"""What a recipe's laptop and its SSI send each other."""

import hashlib

import msgspec
from msgspec import Struct


class Spec(Struct, omit_defaults=True):
    text: str
    parameters: dict[str, list[str]] = {}
    limits: dict[str, float] = {}
    """Like the parameters, they replace the recipe's own."""
    from_saved: bool = False


class Row(Struct, array_like=True, omit_defaults=True):
    cells: list[str]
    files: dict[str, str] = {}
    """For each address that was downloaded, its body's name in hex."""


class Outcome(Struct, omit_defaults=True):
    """How one run went: what it read, and what failed."""

    read_count: int = 0
    failures: list[tuple[str, str]] = []
    """The first few addresses, with their causes."""
    failure_count: int = 0
    unmatched: list[str] = []
    """The queries that were run and never found anything."""
    cut_short: str = ""


class Delivery(Struct, array_like=True):
    rows: list[Row]
    outcome: Outcome


def identity_of(cells: list[str], key: list[int]) -> bytes:
    """Rows with the same identity are the same row to a schedule."""
    return hashlib.blake2b(msgspec.json.encode([cells[at] for at in key]), digest_size=12).digest()
