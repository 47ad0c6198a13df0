"""What the operator does with views. It works on the disk, whether or not the SSI is running."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from artour_core.jobs.intervals import interval_s
from artour_core.jobs.peers import Peer
from artour_core.jobs.view.files import read_view_file
from artour_core.jobs.view.messages import Offer
from artour_core.jobs.view.records import DEFAULT_BOUNDS, Plan, Sharing, View, ViewRecords
from artour_core.jobs.view.scope import Scope, checked, page_url, region_of
from artour_core.storage.database import Database
from wire_protocol.http import host_of

DEFAULT_DEPTH = 3
_MIN_EVERY_S = 60
_FILE_NAME = re.compile(r"^[./~]|^[^/]*\.(ya?ml|json|txt|conf)$|\.toml$", re.IGNORECASE)


@dataclass(frozen=True)
class Terms:
    """The part of a plan that can be changed later. What is not given stays as it is."""

    share: Sequence[str] = ()
    unshare: Sequence[str] = ()
    public: bool | None = None
    take_index: Sequence[str] = ()
    ask: Sequence[str] = ()
    alone: bool = False
    every: str | None = None
    pages: int | None = None


def plan_for(source: str, depth: int | None, *, any_host: bool) -> Plan:
    """`source` is a file's path or a page's address."""
    if "://" not in source and (_FILE_NAME.search(source) or Path(source).exists()):
        if depth is not None or any_host:
            raise ValueError("--depth and --any-host go with a URL. In a file, write `links` and `hosts`")
        return Plan(*read_view_file(Path(source)))
    url = page_url(source)
    hosts = () if any_host else (host_of(url).removeprefix("www."),)
    return Plan(checked(Scope(around=url, links=DEFAULT_DEPTH if depth is None else depth, hosts=hosts)))


class Manager:
    """Adds, changes and describes views. Its methods raise ValueError with a message for the operator."""

    def __init__(self, db: Database, peers: list[Peer]) -> None:
        self.records, self._peers = ViewRecords(db), peers

    async def add(self, name: str, plan: Plan, terms: Terms) -> None:
        await self.records.add(name, self._with_terms(plan, terms))

    async def change(self, name: str, terms: Terms, *, refresh: bool = False) -> None:
        view = self.records.named(name)
        plan = self._with_terms(view.plan, terms)
        is_only_sharing = (
            replace(plan, shared_with=view.plan.shared_with, is_public=view.plan.is_public) == view.plan
        )
        await self.records.change(view, plan, runs_afresh=refresh or not is_only_sharing)

    async def set_paused(self, name: str, is_paused: bool) -> None:
        view = self.records.named(name)
        await self.records.change(view, replace(view.plan, is_paused=is_paused), runs_afresh=False)

    def overlaps(self, plan: Plan) -> list[Offer]:
        """The peers' views that may have some of its pages."""
        offers, region = self.records.offers_from(self._peers), region_of(plan.scope)
        return [offer for offer in offers if region_of(offer.scope).may_meet(region)]

    def offered(self) -> list[dict[str, Any]]:
        return [
            {
                "name": each.label,
                "state": each.state,
                "is_public": each.is_public,
                "scope": _plain(each.scope),
            }
            for each in self.records.offers_from(self._peers)
        ]

    def record_of(self, view: View) -> dict[str, Any]:
        plan, progress = view.plan, view.progress
        names = {peer.id: peer.name for peer in self._peers}
        is_due = progress.version != view.version
        counts = "pages", "read", "found", "fetched", "unchanged", "borrowed", "failed", "index_bytes"
        return {
            "name": view.name,
            "state": "due" if is_due else progress.state,
            **{key: getattr(progress, key) for key in ("note", *counts, "failures", "finished_at", "took_s")},
            "scope": _plain(plan.scope),
            "every_s": plan.every_s,
            "is_paused": plan.is_paused,
            "max_pages": plan.bounds.pages,
            "is_public": plan.is_public,
            "shared_with": [names[each] for each in plan.shared_with if each in names],
            "borrows": {names[each]: sharing for each, sharing in plan.borrows if each in names},
            "overlaps": [offer.label for offer in self.overlaps(plan)],
        }

    def _with_terms(self, plan: Plan, terms: Terms) -> Plan:
        if both := {*terms.take_index} & {*terms.ask}:
            raise ValueError(f"Either take the index of {min(both)} or ask it, but not both")
        if (every_s := plan.every_s if terms.every is None else interval_s(terms.every)) < _MIN_EVERY_S:
            raise ValueError("Rounds must be at least a minute apart")
        borrows: dict[int, Sharing] = {} if terms.alone else dict(plan.borrows)
        borrows |= dict.fromkeys(self._ids_of(terms.take_index), "index")
        borrows |= dict.fromkeys(self._ids_of(terms.ask), "search")
        return replace(
            plan,
            shared_with=tuple(
                sorted({*plan.shared_with, *self._ids_of(terms.share)} - self._ids_of(terms.unshare))
            ),
            is_public=plan.is_public if terms.public is None else terms.public,
            borrows=tuple(borrows.items()),
            every_s=every_s,
            bounds=replace(DEFAULT_BOUNDS, pages=terms.pages or plan.bounds.pages),
        )

    def _ids_of(self, names: Sequence[str]) -> set[int]:
        ids = {peer.name: peer.id for peer in self._peers}
        if unknown := [name for name in names if name not in ids]:
            raise ValueError(f"No peer is named {unknown[0]!r}. `artour peer list` shows them")
        return {ids[name] for name in names}


def _plain(scope: Scope) -> Any:
    return msgspec.json.decode(msgspec.json.encode(scope))
