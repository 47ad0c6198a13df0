"""Calls about the link: its state, the mode and pairing."""

from typing import Any

from csi.errors import UserError
from csi.interceptor import Csi
from csi.link.links import Mode
from wire_protocol.invites import Invite


class LinkApi:
    def __init__(self, csi: Csi) -> None:
        self._csi, self._links = csi, csi.links

    async def status(self) -> dict[str, Any]:
        links, remote = self._links, self._links.remote
        state = links.main.state if self._csi.box.address else "stopped"
        return {
            "running": bool(self._csi.box.address),
            "proxy": self._csi.box.address,
            "mode": links.mode,
            "link": {
                "state": state,
                "server": remote.invite.address if remote else None,
                "cause": links.main.cause if state == "down" else "",
                "down_since": links.main.down_since if state == "down" else None,
                "spent_limit": self._csi.policy.spent_limit(links.main),
                "is_fault": bool(remote and state == "down" and remote.is_fault),
                "is_duplicate": bool(remote and remote.is_duplicate),
                "last_contact_at": remote and remote.heard_at,
                "next_attempt_at": remote and remote.next_attempt_at,
                "bytes_per_s": remote and remote.speed.bytes_per_s and round(remote.speed.bytes_per_s),
                "rtt_s": round(remote.speed.rtt_s, 3) if remote and remote.speed.rtt_s else None,
            },
            "queue": self._csi.store.counts(),
            "unread": self._csi.store.count_unread(),
            "warning": next(iter(self._csi.consent.questions.values()), self._csi.policy.warning),
            "sent_bytes": links.sent_bytes,
            "received_bytes": links.received_bytes,
            "pushed_bytes": self._csi.pushes.pushed_bytes,
            "pushed_unused_bytes": self._csi.pushes.unused_bytes,
        }

    async def check(self) -> None:
        """Has the link find out whether its server is there, if it has not lately heard from it."""
        if self._links.remote:
            self._links.remote.check()

    async def set_mode(self, mode: Mode) -> None:
        await self._links.set_mode(mode)

    async def try_now(self) -> None:
        self._csi.dispatcher.try_now()

    async def pair(self, invite: str) -> str:
        """Returns the SSI's address."""
        try:
            decoded = Invite.decode(invite)
        except ValueError as error:
            raise UserError(f"{error}.") from None
        await self._links.pair(decoded)
        return decoded.address

    async def unpair(self) -> None:
        await self._links.pair(None)
