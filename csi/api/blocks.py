"""Calls about block lists."""

from typing import Any

from csi.addresses import web_url
from csi.api.undoable import undoable
from csi.errors import UserError
from csi.interceptor import Csi


class BlocksApi:
    def __init__(self, csi: Csi) -> None:
        self._settings, self._policy, self._accounts = csi.settings, csi.policy, csi.accounts
        self._deletions = csi.deletions

    async def status(self) -> dict[str, Any]:
        await self._policy.lists.refresh()
        lists = self._policy.lists.lists
        return {
            "lists": [
                {
                    "file": each.name,
                    "hosts": each.rules.hosts,
                    "unapplied_rules": each.rules.unapplied,
                    "problem": each.fetch_problem or each.problem,
                }
                for each in lists
            ],
            "never_block": self._settings.never_block,
            "blocked_requests": self._policy.lists.blocked_requests,
        }

    async def add(self, file: str) -> int:
        """Follows this file or address from now on. Returns how many hosts it names."""
        file = web_url(file) if "://" in file else file.strip()
        hosts = await self._accounts.check_list(file)
        await self._accounts.change(block_lists=_with(self._settings.block_lists, file))
        return hosts

    @undoable
    async def remove(self, file: str) -> None:
        await self._accounts.change(block_lists=_without(self._settings.block_lists, file, "block lists"))
        self._deletions.undone_by(f"The block list {file}", "blocks.add", file=file)

    async def allow(self, host: str) -> None:
        """This host and its subdomains are let through, whatever the lists say."""
        await self._accounts.change(never_block=_with(self._settings.never_block, host.strip().lower()))

    @undoable
    async def disallow(self, host: str) -> None:
        allowed = self._settings.never_block
        # The settings file may spell it in another case than `allow` does.
        host = next((each for each in allowed if each.lower() == host.strip().lower()), host)
        await self._accounts.change(never_block=_without(allowed, host, "allowed hosts"))
        self._deletions.undone_by(f"The exception for {host}", "blocks.allow", host=host)


def _with(items: list[str], item: str) -> list[str]:
    return list(dict.fromkeys([*items, item]))


def _without(items: list[str], item: str, what: str) -> list[str]:
    if item not in items:
        raise UserError(f"{item} is not among the {what}. `artour block list` shows them.")
    return [each for each in items if each != item]
