"""The parts of a CSI that all its people share."""

from pathlib import Path

from artour_core.runtime.tasks import Tasks
from artour_core.storage.database import Database
from csi.cache.commons import Share
from csi.costs.accounts import Accounts
from csi.costs.policy import CostPolicy
from csi.events import Events
from csi.link.links import Links
from csi.people import People
from csi.settings import CsiSettings, SaveSettings
from wire_protocol.messages import Hosts


class Box:
    """The machine that runs a CSI: its settings, its link and what that costs. They are in the owner's database."""

    def __init__(
        self, folder: Path, settings: CsiSettings, db: Database, save_settings: SaveSettings
    ) -> None:
        self.folder, self.db = folder, db
        self.settings, self.save_settings = settings, save_settings
        self.address = ""
        """Where a browser on this machine finds the proxy. Empty until it is started."""
        self.tasks = Tasks()
        self.events = Events()
        """Each person's own stream has these too."""
        self.people = People(db)
        self.shares: dict[str, Share] = {}
        self.links = Links(settings, db, self.people, self.events, self.tasks, self._vet)
        self.policy = CostPolicy(settings, folder, self.links)
        self.accounts = Accounts(settings, save_settings, self.links, self.policy, self.events)

    def _vet(self, question: Hosts) -> Hosts:
        return self.policy.answer(question)
