"""Calls about the people who use this CSI."""

from typing import Any

from csi.crew import Crew
from csi.errors import UserError
from csi.interceptor import Csi
from csi.people import Person
from csi.wording import count_text

type Record = dict[str, Any]


class PeopleApi:
    def __init__(self, csi: Csi, crew: Crew) -> None:
        self._csi, self._crew, self._people = csi, crew, crew.box.people

    async def me(self) -> Record:
        """Who is asking, and whether anybody else uses this CSI."""
        person = self._csi.person
        return {
            "name": person.name,
            "is_admin": person.is_admin,
            "is_owner": person.is_owner,
            "is_alone": len(self._crew.members) == 1,
        }

    async def all(self) -> list[Record]:
        """Everybody, with counts and with their bytes in the budget's period, but nothing of what those were."""
        await self._csi.accounts.settle()
        spent = self._csi.links.meter.spent_by_person(
            self._csi.policy.budget.since, self._csi.links.profile_name
        )
        return [self._record(person, *spent.get(person.key, (0, 0))) for person in self._people.all()]

    async def add(self, name: str, admin: bool = False) -> Record:
        person, password = await self._crew.add(name, is_admin=admin)
        return {"name": person.name, "password": password}

    async def password(self, name: str) -> Record:
        """Gives somebody a new password. Anybody may ask for their own."""
        asker = self._csi.person
        if not asker.is_admin and name.strip().lower() != asker.name:
            raise UserError("Only an administrator can give somebody else a new password.")
        if (person := self._people.named(name)).is_owner and not asker.is_owner:
            raise UserError("The owner's password is changed on the box itself.")
        return {"name": person.name, "password": await self._people.new_password(person)}

    async def remove(self, name: str, discard_forms: bool = False) -> None:
        """Erases a person's log-in and all their data. It refuses while they have forms that are not delivered."""
        person = self._people.named(name)
        if person.is_owner or person == self._csi.person:
            raise UserError("The owner cannot be removed, and nobody can remove themselves.")
        forms = self._crew.members[person.key].store.undelivered_writes()
        if forms and not discard_forms:
            raise UserError(
                f"{person.name} has {count_text(len(forms), 'form')} not yet delivered, which would be lost. "
                "Let them go first, or choose to discard them."
            )
        await self._crew.remove(person)

    def _record(self, person: Person, spent_bytes: float, spent_money: float) -> Record:
        csi = self._crew.members[person.key]
        return {
            "name": person.name,
            "is_admin": person.is_admin,
            "is_owner": person.is_owner,
            "queue": csi.listing.counts(),
            "undelivered_forms": len(csi.store.undelivered_writes()),
            "saved_pages": csi.db.value("SELECT count(*) FROM pages"),
            "spent_bytes": round(spent_bytes),
            "spent_money": round(spent_money, 4),
            "allowance_bytes": self._csi.links.allowances.limit_bytes(person.key),
        }
