"""Calls about what the link has cost."""

import datetime
from typing import Annotated, Any

from msgspec import Meta

from csi.errors import UserError
from csi.interceptor import Csi
from csi.link.meter import KEPT_DAYS
from csi.profiles import MB

type Record = dict[str, Any]

_SUMS = """max(0, CAST(round(total(spent_bytes)) AS INTEGER)) AS spent_bytes,
    CAST(round(total(alone_bytes)) AS INTEGER) AS alone_bytes,
    max(0.0, round(total(spent_money), 4)) AS spent_money, round(total(alone_money), 4) AS alone_money"""
_NOTHING = {"spent_bytes": 0, "alone_bytes": 0, "spent_money": 0.0, "alone_money": 0.0}


class MeterApi:
    def __init__(self, csi: Csi) -> None:
        self._csi = csi

    async def report(self, days: Annotated[int, Meta(ge=1, le=KEPT_DAYS)] = 30) -> Record:
        """What was spent, and an estimate for the browser alone: in all, by day, and by site, dearest first."""
        await self._csi.accounts.settle()
        links, budget, today = self._csi.links, self._csi.policy.budget, datetime.date.today()
        dates = [str(today - datetime.timedelta(back)) for back in reversed(range(days))]
        by_day = {row["day"]: row for row in await self._sums("day", "GROUP BY day", dates[0])}
        return {
            "profile": links.profile_name,
            "total": (await self._sums("coalesce(sum(connections), 0) AS connections", "", dates[0]))[0],
            "days": [by_day.get(day, {"day": day, **_NOTHING}) for day in dates],
            "sites": await self._sums("site", "GROUP BY site ORDER BY 2 DESC, site", dates[0], is_own=True),
            "network": links.networks.present and links.networks.present.name,
            "is_network_unknown": links.networks.is_unknown,
            "questions": [{"url": url, "text": text} for url, text in self._csi.consent.questions.items()],
            "unattended": self._unattended(),
            "allowance": self._allowance(),
            "budget": {
                "period": links.profile.budget_period,
                "since": str(budget.since),
                "mb": links.profile.budget_mb,
                "money": links.profile.budget_money,
                "spent_bytes": round(budget.spent_bytes),
                "spent_money": round(budget.spent_money, 4),
                "share": round(budget.share, 4),
                "warning": self._csi.policy.warning,
                "is_spent": budget.is_spent_for_queue,
                "step_bytes": budget.step_bytes,
                "step_money": round(links.profile.price_of(budget.step_bytes), 4),
            },
        }

    async def allow_more(self, mb: Annotated[float, Meta(gt=0, le=1e6)]) -> None:
        """Lets this much more cross past the budget, for all kinds of traffic."""
        if not self._csi.links.is_started:
            raise UserError(
                "artour is not running. Start it first, or raise the budget with `artour profile set`."
            )
        await self._csi.accounts.settle()
        self._csi.policy.allow_more(mb * MB, is_for_queue_too=True)

    async def answer(self, url: str, yes: bool) -> None:
        """Answers one of the report's questions. A yes holds for that address for an hour."""
        self._csi.consent.give("any size" if yes else "do without", url)

    def _unattended(self) -> list[Record]:
        links, slowed = self._csi.links, self._csi.polls.slowed_sites()
        return [
            {
                "site": site,
                "bytes_per_minute": round(rate),
                "money_per_hour": round(links.profile.price_of(rate * 60), 4),
                "is_slowed": site in slowed,
            }
            for site, rate in links.meter.unattended.by_site(self._csi.person.key)
        ]

    def _allowance(self) -> Record | None:
        allowances, person = self._csi.links.allowances, self._csi.person.key
        if not (limit_bytes := allowances.limit_bytes(person)):
            return None
        return {"bytes": limit_bytes, "spent_bytes": round(limit_bytes - allowances.room_bytes(person))}

    async def _sums(self, column: str, grouping: str, since: str, *, is_own: bool = False) -> list[Record]:
        """An administrator is given the whole box's totals, and nobody is given another person's sites."""
        person = self._csi.person
        sql = f"SELECT {column}, {_SUMS} FROM meter WHERE day >= ? AND (? OR person = ?) {grouping}"
        return [
            dict(row)
            for row in await self._csi.box.db.scan(sql, since, person.is_admin and not is_own, person.key)
        ]
