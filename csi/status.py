"""The status of a CSI that is not running. It loads little, so that `artour status` is quick then too."""

from dataclasses import dataclass
from typing import Any

from artour_core.storage.database import Database
from csi.events import Events
from csi.link.budget import Budget
from csi.link.meter import Meter
from csi.profiles import Profile, profiles_from
from csi.queue.store import Store
from csi.settings import CsiSettings
from wire_protocol.invites import Invite


@dataclass
class _Idle:
    profile_name: str
    profile: Profile
    meter: Meter


def stopped_status(db: Database, settings: CsiSettings) -> dict[str, Any]:
    pairing = db.state("pairing", str, "")
    profile = profiles_from(settings.profiles)[settings.profile]
    idle = _Idle(settings.profile, profile, Meter(db, settings.profile, profile))
    store = Store(db, Events())
    budget = Budget(db, idle, Events())
    return {
        "running": False,
        "proxy": "",
        "mode": db.state("mode", str, "sync"),
        "link": {
            "state": "stopped",
            "server": Invite.decode(pairing).address if pairing else None,
            "cause": "",
            "spent_limit": "budget" if pairing and budget.is_spent else None,
            "is_fault": False,
            "is_duplicate": False,
            **dict.fromkeys(("down_since", "last_contact_at", "next_attempt_at", "bytes_per_s", "rtt_s")),
        },
        "queue": store.counts(),
        "unread": store.count_unread(),
        "warning": budget.warning,
        **dict.fromkeys(("sent_bytes", "received_bytes", "pushed_bytes", "pushed_unused_bytes"), 0),
    }
