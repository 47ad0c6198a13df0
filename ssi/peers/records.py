"""The peers on the disk. `artour peer` writes here, and a running SSI follows."""

import hashlib
import re
import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass, field

from ada_url import URL

from artour_core.browsing.sites import site_of_host
from artour_core.jobs.peers import Peer
from artour_core.storage.database import Database
from wire_protocol.invites import SECRET_BYTES, Invite

MAX_SITES = 1000


@dataclass(frozen=True)
class PeerRecord:
    peer: Peer
    invite: Invite | None = field(repr=False)
    """None if it is the peer that dials."""
    seen_at: float | None
    fault: str


class PeerRecords:
    """Reads and writes the rows that say who each peer is and which sites it is close to."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> list[PeerRecord]:
        return [
            PeerRecord(
                Peer(row["id"], row["name"], tuple(row["sites"].split()), tuple(row["our_sites"].split())),
                Invite.decode(row["invite"]) if row["invite"] else None,
                row["seen_at"],
                row["fault"],
            )
            for row in self._db.rows("SELECT * FROM peers ORDER BY id")
        ]

    def id_with(self, secret: bytes) -> int | None:
        sql = "SELECT id FROM peers WHERE secret_hash = ?"
        peer_id: int | None = self._db.value(sql, hashlib.sha256(secret).digest())
        return peer_id

    async def invite(self, name: str, our_sites: Iterable[str]) -> bytes:
        """Returns the new peer's secret, of which only a hash is kept."""
        secret = secrets.token_bytes(SECRET_BYTES)
        await self._insert(name, hashlib.sha256(secret).digest(), None, our_sites)
        return secret

    async def add(self, name: str, invite: Invite, our_sites: Iterable[str]) -> None:
        if self.id_with(invite.secret):
            raise ValueError("This SSI made that invite. Run the line on the other SSI's machine")
        if known := self._db.value("SELECT name FROM peers WHERE invite = ?", invite.encode()):
            raise ValueError(f"That invite has been added already, as {known!r}")
        await self._insert(name, None, invite.encode(), our_sites)

    async def set_our_sites(self, name: str, our_sites: Iterable[str]) -> None:
        values = " ".join(site_names(our_sites)), self._id_of(name)
        await self._db.write(("UPDATE peers SET our_sites = ? WHERE id = ?", values), durable=True)

    async def remove(self, name: str) -> None:
        await self._db.write(("DELETE FROM peers WHERE id = ?", (self._id_of(name),)), durable=True)

    async def set_sites(self, peer_id: int, sites: list[str]) -> None:
        sql = "UPDATE peers SET sites = ?, seen_at = ?, fault = '' WHERE id = ?"
        await self._db.write((sql, (" ".join(sites), time.time(), peer_id)))

    def note_fault(self, peer_id: int, fault: str) -> None:
        self._db.write_later(("UPDATE peers SET fault = ? WHERE id = ?", (fault, peer_id)))

    async def _insert(
        self, name: str, secret_hash: bytes | None, invite: str | None, our_sites: Iterable[str]
    ) -> None:
        if not re.fullmatch(r"\w[\w.-]{0,63}", name):
            raise ValueError(f"{name!r} cannot name a peer. Use up to 64 letters, digits and . - _")
        if self._db.value("SELECT 1 FROM peers WHERE name = ?", name):
            raise ValueError(f"There is a peer named {name!r}. Choose another name, or remove that one first")
        sql = "INSERT INTO peers (name, secret_hash, invite, our_sites) VALUES (?, ?, ?, ?)"
        row = name, secret_hash, invite, " ".join(site_names(our_sites))
        await self._db.write((sql, row), durable=True)

    def _id_of(self, name: str) -> int:
        peer_id: int | None = self._db.value("SELECT id FROM peers WHERE name = ?", name)
        if peer_id is None:
            raise ValueError(f"No peer is named {name!r}. `artour peer list` shows them")
        return peer_id


def site_names(texts: Iterable[str]) -> list[str]:
    """Takes host names, each perhaps with a port, or URLs."""
    names = sorted({_site_name(text) for text in texts})
    if len(names) > MAX_SITES:
        raise ValueError(f"An SSI can name at most {MAX_SITES:,} sites")
    return names


def _site_name(text: str) -> str:
    try:
        url = URL(text if "://" in text else f"http://{text}")
    except ValueError:
        url = None
    if not url or not re.fullmatch(r"[\w.-]{1,253}", url.hostname) or url.pathname != "/":
        raise ValueError(f"{text!r} is not a site. Write a host's name, such as docs.example.org")
    # Only under a public suffix is each name a site of its own.
    if url.hostname != "localhost" and site_of_host(f"a.{url.hostname}") == f"a.{url.hostname}":
        raise ValueError(f"{text!r} covers many owners' sites. Name one, such as example.{url.hostname}")
    return str(url.host)
