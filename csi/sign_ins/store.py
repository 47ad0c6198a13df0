"""Holds each site's sign-ins in memory, and on the disk those that are needed after a restart.

Cookies are on the disk only while their site has something queued or is kept.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from cachetools import LRUCache

from artour_core.storage.database import Database, Statement
from csi.sign_ins.authors import id_in
from csi.sign_ins.sign_in import SignIn

SIGN_INS_PER_SITE = 24
_SITES_IN_MEMORY = 2000
_COLUMNS = "id, seen_at, marks, jar"


class Choice(NamedTuple):
    """A browser that is signed in as `chooser` reads the copies of `chosen`."""

    chosen: str
    chooser: str


@dataclass
class Site:
    """What is known of who is signed in at one site."""

    sign_ins: list[SignIn]
    choice: Choice | None
    recent: dict[tuple[str, str, bool], SignIn] = field(default_factory=dict)
    """Whose the latest Cookie headers were, until anything changes."""
    last_password: str = ""
    """The author of the latest request with a password."""


class SignInStore:
    """Finds and adds sign-ins, and has the only SQL that writes them."""

    def __init__(self, db: Database) -> None:
        self._db = db
        self._sites: LRUCache[str, Site] = LRUCache(_SITES_IN_MEMORY)

    def site(self, site: str) -> Site:
        if not (known := self._sites.get(site)):
            sql = f"SELECT {_COLUMNS} FROM sign_ins WHERE site = ? ORDER BY seen_at DESC LIMIT ?"
            sign_ins = [SignIn.unpack(*row) for row in self._db.rows(sql, site, SIGN_INS_PER_SITE)]
            choices = self._db.rows("SELECT chosen, chooser FROM sign_in_choices WHERE site = ?", site)
            known = self._sites[site] = Site(sign_ins, Choice(*choices[0]) if choices else None)
        return known

    def find(self, site: str, author: str) -> SignIn | None:
        if not (wanted := id_in(author)):
            return None
        for sign_in in self.site(site).sign_ins:
            if sign_in.id == wanted:
                return sign_in
        for row in self._db.rows(f"SELECT {_COLUMNS} FROM sign_ins WHERE site = ? AND id = ?", site, wanted):
            return self.add(site, SignIn.unpack(*row))
        return None

    def add(self, site: str, sign_in: SignIn) -> SignIn:
        """The first to make room are those whose cookies no request has ever sent back."""
        known = self.site(site).sign_ins
        if len(known) >= SIGN_INS_PER_SITE:
            known.remove(min(known, key=lambda each: (each.seen_at, each.began_at)))
        known.append(sign_in)
        return sign_in

    def note_change(self, site: str, sign_in: SignIn) -> None:
        self.site(site).recent.clear()
        if sign_in.stored and (packed := sign_in.pack()) != sign_in.stored:
            sign_in.stored = packed
            sql = """UPDATE sign_ins SET seen_at = ?, marks = ?, jar = CASE WHEN jar NOT NULL THEN ? END
                WHERE site = ? AND id = ?"""
            self._db.write_later((sql, (sign_in.seen_at, *packed, site, sign_in.id)))

    def choose(self, site: str, choice: Choice | None) -> None:
        if choice != (known := self.site(site)).choice:
            known.choice = choice
            self._db.write_later(
                ("DELETE FROM sign_in_choices WHERE site = ?", (site,)),
                ("INSERT INTO sign_in_choices VALUES (?, ?, ?)", [(site, *choice)] if choice else []),
            )

    def save_with_cookies(self, site: str, author: str) -> None:
        self.site(site).recent.clear()
        self._db.write_later(*self.saving(site, author, with_cookies=True))

    def saving(self, site: str, author: str, *, with_cookies: bool) -> list[Statement]:
        """Puts a sign-in on the disk, where it is then kept current."""
        if not (sign_in := self.find(site, author)) or (sign_in.stored and not with_cookies):
            return []
        marks, jar = sign_in.stored = sign_in.pack()
        insert = """INSERT INTO sign_ins VALUES (?1, ?2, ?3, ?4, ?5)
            ON CONFLICT (site, id) DO UPDATE SET seen_at = ?3, marks = ?4, jar = coalesce(?5, jar)"""
        prune = """DELETE FROM sign_ins WHERE site = ?1 AND jar IS NULL
            AND id NOT IN (SELECT id FROM sign_ins WHERE site = ?1 ORDER BY seen_at DESC LIMIT ?2)"""
        return [
            (insert, (site, sign_in.id, sign_in.seen_at, marks, jar if with_cookies else None)),
            (prune, (site, SIGN_INS_PER_SITE)),
        ]

    def saving_all(self, site: str) -> list[Statement]:
        alive = [each for each in self.site(site).sign_ins if not each.successor_id and each.jar.cookies]
        return [statement for each in alive for statement in self.saving(site, each.id, with_cookies=True)]

    def tidying(self, sites_with_entries: str) -> Statement:
        """Takes off the disk the cookies of sites that are neither kept nor found by this subquery."""
        sql = f"""UPDATE sign_ins SET jar = NULL WHERE jar NOT NULL
            AND site NOT IN (SELECT site FROM sites WHERE is_kept) AND site NOT IN ({sites_with_entries})"""
        return sql, ()

    async def forget(self, site: str) -> None:
        """Forgets a site's sign-ins, unless an entry still needs one."""
        self.choose(site, None)
        await self._db.write(("DELETE FROM sign_ins WHERE site = ? AND jar IS NULL", (site,)))
        self.read_again(site)

    def read_again(self, site: str) -> None:
        """Takes a site's sign-ins to be those on the disk."""
        self._sites.pop(site, None)
