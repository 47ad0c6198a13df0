"""An SSI's views and its scope base, on the disk."""

import re
import secrets
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from artour_core.jobs.crawler import Bounds
from artour_core.jobs.peers import Peer
from artour_core.jobs.view.messages import MAX_VIEWS, NAME, Offer, State
from artour_core.jobs.view.scope import Region, Scope, region_of
from artour_core.storage.database import Database, Statement

type Sharing = Literal["index", "search"]
"""Of a peer's indexing effort, or of its search service."""

DEFAULT_BOUNDS = Bounds(pages=50_000, megabytes=5000, seconds=86_400)


class Plan(Struct, frozen=True, omit_defaults=True):
    """What the operator asked for. Peers are given by id, so a later peer with the same name inherits nothing."""

    scope: Scope
    starts: tuple[str, ...] = ()
    bounds: Bounds = DEFAULT_BOUNDS
    every_s: float = 86_400
    shared_with: tuple[int, ...] = ()
    is_public: bool = False
    borrows: tuple[tuple[int, Sharing], ...] = ()
    is_paused: bool = False

    @property
    def all_starts(self) -> list[str]:
        parts = list(self.scope.parts())
        named = [*self.starts, *(url for part in parts for url in part.urls)]
        return list(dict.fromkeys(named or [f"https://{host}/" for part in parts for host in part.hosts]))


class Progress(Struct):
    state: State = "new"
    note: str = ""
    version: int = 0
    """Of the plan that the rest is about."""
    scope: Scope | None = None
    """With its reference pages looked up."""
    round: int = 0
    is_round_over: bool = True
    is_whole: bool = False
    lenders: tuple[str, ...] = ()
    pages: int = 0
    read: int = 0
    found: int = 0
    fetched: int = 0
    unchanged: int = 0
    borrowed: int = 0
    failed: int = 0
    failures: list[tuple[str, str]] = []
    created_at: float = 0
    finished_at: float | None = None
    took_s: float = 0
    index_bytes: int = 0


@dataclass(frozen=True)
class View:
    id: str
    name: str
    version: int
    plan: Plan
    progress: Progress

    @property
    def region(self) -> Region:
        return region_of(self.offer.scope)

    @property
    def offer(self) -> Offer:
        progress, scope = self.progress, self.progress.scope or self.plan.scope
        return Offer(
            self.id,
            self.name,
            scope,
            progress.state,
            progress.is_whole,
            self.plan.is_public,
            progress.lenders,
        )

    def is_open_to(self, peer: Peer, *, is_relayed: bool = False) -> bool:
        return self.plan.is_public or (peer.id in self.plan.shared_with and not is_relayed)


class ViewRecords:
    """Reads and writes the rows that describe each view: its plan, and how far its robot has got."""

    def __init__(self, db: Database) -> None:
        self._db = db

    def all(self) -> list[View]:
        return self._where("1 ORDER BY name")

    def with_id(self, view_id: str) -> View | None:
        return next(iter(self._where("id = ?", view_id)), None)

    def named(self, name: str) -> View:
        for view in self._where("name = ?", name):
            return view
        raise ValueError(f"No view is named {name!r}. `artour view list` shows them")

    async def add(self, name: str, plan: Plan) -> None:
        if not re.match(NAME, name):
            raise ValueError(f"{name!r} cannot name a view. Use up to 64 letters, digits and . - _")
        if self._where("name = ?", name):
            raise ValueError(f"There is a view named {name!r}. Choose another name, or delete that one first")
        if self._db.value("SELECT count(*) FROM views") >= MAX_VIEWS:
            raise ValueError(f"An SSI can have at most {MAX_VIEWS} views")
        if not plan.all_starts:
            raise ValueError("The robot has nowhere to start. Give `around`, `hosts`, `under` or `starts`")
        encoded = map(msgspec.json.encode, (plan, Progress(created_at=time.time())))
        row = secrets.token_hex(8), name, *encoded
        await self._db.write(("INSERT INTO views VALUES (?, ?, 1, ?, ?)", row), durable=True)

    async def change(self, view: View, plan: Plan, *, runs_afresh: bool) -> None:
        sql = "UPDATE views SET plan = ?, version = version + ? WHERE id = ?"
        await self._db.write((sql, (msgspec.json.encode(plan), runs_afresh, view.id)), durable=True)

    async def delete(self, view: View) -> None:
        await self._db.write(("DELETE FROM views WHERE id = ?", (view.id,)), durable=True)

    async def set_progress(self, view_id: str, progress: Progress) -> None:
        await self._db.write(
            ("UPDATE views SET progress = ? WHERE id = ?", (msgspec.json.encode(progress), view_id))
        )

    def offers_from(self, peers: Iterable[Peer]) -> list[Offer]:
        sql = "SELECT offers FROM scope_base WHERE peer_id = ?"
        return [
            replace(offer, route=(peer.id,), peer=peer.name)
            for peer in peers
            for offer in msgspec.json.decode(self._db.value(sql, peer.id) or b"[]", type=list[Offer])
        ]

    async def set_offers(self, peer: Peer, offers: list[Offer]) -> None:
        statement: Statement = "REPLACE INTO scope_base VALUES (?, ?)", (peer.id, msgspec.json.encode(offers))
        await self._db.write(statement)

    def _where(self, condition: str, *values: object) -> list[View]:
        decode = msgspec.json.decode
        sql = f"SELECT id, name, version, plan, progress FROM views WHERE {condition}"
        return [
            View(view_id, name, version, decode(plan, type=Plan), decode(progress, type=Progress))
            for view_id, name, version, plan, progress in self._db.rows(sql, *values)
        ]
