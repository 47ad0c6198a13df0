"""The CSI's parts, built from the bottom up."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from artour_core.jobs.host import Laptop
from artour_core.runtime.tasks import Tasks
from artour_core.storage.bodies import Bodies
from artour_core.storage.database import Database
from csi.answers.notices import Notices
from csi.answers.offline import Offline
from csi.answers.online import Online
from csi.answers.questions import Questions
from csi.answers.stand_ins import StandIns
from csi.answers.upgrades import Upgrades
from csi.cache.catalog import Catalog
from csi.cache.index import SavedIndex
from csi.cache.private_cache import PrivateCache
from csi.cache.shown_forms import ShownForms
from csi.cookies import CookieMirror
from csi.costs.accounts import Accounts
from csi.costs.consent import Consent
from csi.costs.policy import CostPolicy
from csi.database import open_database
from csi.events import Events
from csi.forms.editor import Editor
from csi.forms.intake import Intake
from csi.forms.revisions import Revisions
from csi.forms.stored import StoredForms
from csi.jobs.jobs import Jobs
from csi.jobs.laptop import SavedCopies
from csi.jobs.records import Receiver
from csi.jobs.syncing import JobSync
from csi.link.links import Links
from csi.live import Live
from csi.packages.packages import Packages
from csi.packages.receiver import PackageReceiver
from csi.packages.recorder import Recorder
from csi.queries import QueryReceiver
from csi.queue.activity import Editing, Flights, Retries
from csi.queue.choosing import Chooser
from csi.queue.dispatcher import Dispatcher
from csi.queue.listing import Listing
from csi.queue.news import News
from csi.queue.queue import Queue
from csi.queue.store import Store
from csi.queue.sync import Sync
from csi.recipes.receiver import RecipeReceiver
from csi.router import Router
from csi.saved.copies import Copies
from csi.saved.erasures import Erasures
from csi.saved.keeping import Keeping
from csi.saved.snapshots import Snapshots
from csi.saved.status_bar import StatusBar
from csi.search.receiver import SearchReceiver
from csi.search.remote import RemoteSearches
from csi.settings import CsiSettings, SaveSettings
from csi.signer import Signer
from csi.tickets import Tickets
from csi.watches.notices import WatchNotices
from csi.watches.receiver import WatchReceiver
from csi.watches.syncing import WatchSync
from wire_protocol.conversation import Conversation

_MEMORY_BYTES = 24 * 1024 * 1024


class Csi:
    """The client-side interceptor. Opening it gives access to what is stored, and starting it also uses the link.

    Each part is given the parts above it in `__init__` that it needs. Only the API and the pages get the whole.
    """

    def __init__(
        self, folder: Path, settings: CsiSettings, db: Database, save_settings: SaveSettings
    ) -> None:
        self.folder, self.db = folder, db
        self.settings, self.save_settings = settings, save_settings
        self.address = ""
        """Where a browser on this machine finds the proxy. Empty until it is started."""
        self.tasks = tasks = Tasks()
        self.events = events = Events()
        self.tickets = tickets = Tickets()
        self.signer = Signer(folder)

        self.bodies = bodies = Bodies(db, settings.cache_mb * 2**20, _MEMORY_BYTES)
        self.cookies = cookies = CookieMirror(db)
        self.cache = cache = PrivateCache(db, bodies, cookies, settings)
        self.catalog = catalog = Catalog(cache, cookies, events)
        self.index = SavedIndex(cache, folder / "index.db")
        shown_forms = ShownForms(cache, cookies)

        self.links = links = Links(settings, cache, events, tasks)
        self.policy = policy = CostPolicy(settings, folder, links)
        self.accounts = Accounts(settings, save_settings, links, policy, events)
        consent = Consent(policy)
        live = Live(links, consent, cache, cookies)

        self.store = store = Store(db, events)
        self.editing = Editing(db)
        flights, retries = Flights(), Retries()
        self.queue = queue = Queue(db, bodies, store, cookies, links, events, flights, self.editing)
        self.listing = Listing(store, flights, retries)
        chooser = Chooser(store, links, policy, cookies, flights, self.editing, retries)
        self.dispatcher = Dispatcher(
            store,
            chooser,
            flights,
            retries,
            queue.attributes_of,
            links,
            policy,
            cache,
            catalog,
            cookies,
            events,
        )
        self.sync = Sync(store, queue, self.dispatcher, links, policy, events, tasks)
        self.news = News(store, queue, cache, settings, events, tasks)

        bar = StatusBar(settings, cache, self.listing, self.news)
        self.copies = Copies(cache, shown_forms, tickets, bar)
        self.snapshots = snapshots = Snapshots(store, queue, cache, tickets, bar)
        self._erasures = Erasures(db, links, events, tasks)
        self.keeping = Keeping(
            cache, catalog, self.index, cookies, store, queue, self.accounts, self._erasures
        )

        self.intake = intake = Intake(
            settings, links, live, cache, catalog, shown_forms, store, queue, flights, events, tasks
        )
        self.stored_forms = StoredForms(store, bodies)
        self.revisions = Revisions(settings, store, queue, self.stored_forms, bodies, cookies)
        self.editor = Editor(
            store,
            queue,
            self.editing,
            self.stored_forms,
            self.revisions,
            snapshots,
            tickets,
            self.signer,
            events,
            folder,
        )

        watch_notices = WatchNotices(db, store, queue)
        receivers: dict[str, Receiver] = {
            "package": PackageReceiver(cache, events),
            "query": QueryReceiver(),
            "recipe": RecipeReceiver(db),
            "search": SearchReceiver(),
            "watch": WatchReceiver(cache, self.keeping, watch_notices, events),
        }
        self.jobs = jobs = Jobs(db, receivers, store, queue, links, policy, events)
        self.saved_copies = SavedCopies(cache, links)
        self._job_sync = JobSync(jobs, store, links, policy, bodies, db, events)
        self.watches = WatchSync(cache, catalog, jobs, watch_notices, events)
        self.packages = Packages(db, jobs, self.keeping, catalog, links, events)
        self.recorder = Recorder(cache, events, tasks)
        self.searches = RemoteSearches(db, jobs, links, events, tasks)

        self.stand_ins = StandIns(
            store, queue, self.listing, snapshots, self.index, links, policy, self.signer
        )
        notices = Notices(settings, cache, self.copies, self.stand_ins)
        questions = Questions(links, policy, consent, queue, tickets)
        upgrades = Upgrades(cache)
        online = Online(links, live, cache, catalog, shown_forms, questions, intake, bar, tasks)
        offline = Offline(cache, self.copies, queue, intake, notices, upgrades)
        self.router = Router(
            links,
            live,
            cache,
            cookies,
            consent,
            snapshots,
            intake,
            online,
            offline,
            questions,
            notices,
            upgrades,
        )

    @classmethod
    async def open(cls, folder: Path, settings: CsiSettings, save_settings: SaveSettings) -> "Csi":
        db = await open_database(folder)
        try:
            return cls(folder, settings, db, save_settings)
        except BaseException:
            # Its writer's thread would keep the process from ending.
            await db.close()
            raise

    async def start(
        self, address: str, embedded_ssi: Callable[[Laptop, Conversation], tuple[bytes, bytes]]
    ) -> None:
        self.address = address
        await self.queue.check_for_restore()
        if self.settings.hold_at_start:
            await self.queue.hold_outstanding()
        self.links.start(partial(embedded_ssi, self.saved_copies))
        for part in (
            self.watches,
            self.dispatcher,
            self.catalog,
            self._erasures,
            self.index,
            self.accounts,
            self.news,
            self._job_sync,
        ):
            self.tasks.supervise(part.run)

    async def close(self) -> None:
        await self.intake.store_all()
        await self.tasks.cancel()
        await self.index.close()
        await self.bodies.close()
        await self.db.close()
