"""One person's parts of the CSI, built from the bottom up."""

from functools import partial

from artour_core.runtime.tasks import Tasks
from artour_core.storage.bodies import Bodies
from artour_core.storage.database import Database
from csi.answers.cuts import Cuts
from csi.answers.notices import Notices
from csi.answers.offline import Offline
from csi.answers.online import Online
from csi.answers.passthrough import Passthrough
from csi.answers.questions import Questions
from csi.answers.scripts import Rhythms
from csi.answers.stand_ins import StandIns
from csi.answers.upgrades import Upgrades
from csi.answers.written_pages import WrittenPages
from csi.box import Box
from csi.cache.catalog import Catalog
from csi.cache.commons import Commons, Share
from csi.cache.index import SavedIndex
from csi.cache.private_cache import PrivateCache
from csi.cache.script_reads import ScriptReads
from csi.cache.shown_forms import ShownForms
from csi.costs.baseline import BaselineEstimator
from csi.costs.consent import Consent
from csi.costs.polls import Polls
from csi.deletions.deletions import Deletions
from csi.events import Events
from csi.forms.attempt import Attempt
from csi.forms.editor import Editor
from csi.forms.intake import Intake
from csi.forms.joining import Joining
from csi.forms.revisions import Revisions
from csi.forms.seen_records import SeenRecords
from csi.forms.shrinking import Shrinking
from csi.forms.stored import StoredForms
from csi.forms.upgrading import note_typed_text
from csi.forms.visits import Visits
from csi.jobs.jobs import Jobs
from csi.jobs.records import Receiver
from csi.jobs.syncing import JobSync
from csi.link.pushes import Pushes
from csi.link.restores import Restores
from csi.live import Live
from csi.packages.packages import Packages
from csi.packages.receiver import PackageReceiver
from csi.packages.recorder import Recorder
from csi.page_forms.switching import Switching
from csi.page_forms.wishes import Wishes
from csi.people import Person
from csi.queries import QueryReceiver
from csi.queue.activity import Editing, Flights, Retries
from csi.queue.choosing import Chooser
from csi.queue.dispatcher import Dispatcher
from csi.queue.listing import Listing
from csi.queue.news import News
from csi.queue.offer import Offer
from csi.queue.queue import Queue
from csi.queue.sign_in_watch import SignInWatch
from csi.queue.store import Store
from csi.queue.uploads import Uploads
from csi.recipes.receiver import RecipeReceiver
from csi.router import Router
from csi.saved.bundles import Bundles
from csi.saved.copies import Copies
from csi.saved.erasures import Erasures
from csi.saved.keep_offers import KeepOffers
from csi.saved.keeping import Keeping
from csi.saved.snapshots import Snapshots
from csi.saved.status_bar import StatusBar
from csi.search.receiver import SearchReceiver
from csi.search.remote import RemoteSearches
from csi.sign_ins.registry import SignIns
from csi.signer import Signer
from csi.tickets import Tickets
from csi.watches.notices import WatchNotices
from csi.watches.receiver import WatchReceiver
from csi.watches.syncing import WatchSync

_OWNERS_MEMORY_BYTES = 24 * 1024 * 1024
_OTHERS_MEMORY_BYTES = 8 * 1024 * 1024


class Csi:
    """The client-side interceptor as one person has it: their own cache, queue and jobs, over the box's link.

    Each part is given the parts above it in `__init__` that it needs. Only the API and the pages get the whole.
    """

    def __init__(self, box: Box, person: Person, db: Database) -> None:
        self.box, self.person, self.db = box, person, db
        self.folder = folder = db.path.parent
        self.settings = settings = box.settings
        self.links = links = box.links
        self.policy = policy = box.policy.for_person(person.key)
        self.accounts = box.accounts
        self.tasks = tasks = Tasks()
        self.events = events = Events(box.events)
        self.tickets = tickets = Tickets()
        self.signer = Signer(box.folder, person.key)

        self._commons = commons = Commons(box.shares, person.key)
        memory_bytes = _OWNERS_MEMORY_BYTES if person.is_owner else _OTHERS_MEMORY_BYTES
        self.bodies = bodies = Bodies(db, settings.cache_mb * 2**20, memory_bytes, commons)
        bodies.watch_drops(lambda names: links.forget([name for name in names if not commons.has(name)]))
        self.sign_ins = sign_ins = SignIns(db)
        self.cache = cache = PrivateCache(db, bodies, sign_ins, commons, settings)
        commons.join(Share(cache.copies_for_others, bodies))
        self.catalog = catalog = Catalog(cache, events)
        self.index = SavedIndex(cache, folder / "index.db")
        shown_forms = ShownForms(cache)

        self.pushes = links.pushes[person.key] = pushes = Pushes(cache, tasks)
        self._restores = restores = Restores(db, links)
        self.wishes = wishes = Wishes(links, cache, sign_ins)
        self.switching = Switching(wishes, links)
        self.consent = consent = Consent(policy, events)
        self.polls = polls = Polls(tasks)
        live = Live(links, pushes, consent, polls, cache, sign_ins)

        self.store = store = Store(db, events)
        self.editing = Editing(db)
        flights, retries = Flights(), Retries()
        self.queue = queue = Queue(db, bodies, store, sign_ins, links, events, flights, self.editing)
        uploads = Uploads(links, policy, bodies)
        self.listing = Listing(store, flights, retries, uploads)
        chooser = Chooser(store, links, policy, sign_ins, flights, self.editing, retries)
        new_offer = partial(
            Offer,
            person=person.key,
            store=store,
            restores=restores,
            cache=cache,
            sign_ins=sign_ins,
            policy=policy,
            wishes=wishes,
            uploads=uploads,
        )
        self.dispatcher = Dispatcher(
            store,
            chooser,
            flights,
            retries,
            new_offer,
            queue.attributes_of,
            links,
            policy,
            cache,
            catalog,
            sign_ins,
            events,
        )
        self.news = News(store, queue, cache, lambda: person.is_owner and settings.notify, events, tasks)

        SignInWatch(store, queue, cache, sign_ins, tasks)

        self.keep_offers = keep_offers = KeepOffers(cache, events)
        self.bundles = Bundles(cache, catalog, queue)
        bar = StatusBar(settings, cache, links, policy, self.listing, self.news, self.switching, keep_offers)
        self.copies = Copies(cache, sign_ins, shown_forms, tickets, bar)
        self.snapshots = snapshots = Snapshots(store, queue, cache, sign_ins, tickets, bar)
        self._erasures = Erasures(db, links, events, tasks)
        self.keeping = Keeping(
            cache,
            catalog,
            self.index,
            sign_ins,
            store,
            queue,
            partial(box.accounts.forget, person.key),
            self._erasures,
            wishes,
        )

        new_attempt = partial(Attempt, live=live, store=store, restores=restores, uploads=uploads)
        self.stored_forms = StoredForms(store, bodies)
        visits = Visits(cache, shown_forms)
        seen = SeenRecords(cache, store)
        joining = Joining(store, queue, self.editing, self.stored_forms, visits, seen)
        self.intake = intake = Intake(
            settings,
            links,
            new_attempt,
            cache,
            catalog,
            shown_forms,
            visits,
            joining,
            seen,
            store,
            queue,
            uploads,
            policy,
            flights,
            events,
            tasks,
        )
        self.revisions = Revisions(settings, store, queue, self.stored_forms, bodies)
        self.shrinking = Shrinking(store, queue, bodies)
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
        self._job_sync = JobSync(jobs, store, links, policy, db, events, box.events)
        self.watches = WatchSync(cache, catalog, jobs, watch_notices, events)
        self.packages = Packages(db, jobs, self.keeping, catalog, links, events)
        self.recorder = Recorder(cache, events, tasks)
        self.deletions = Deletions(cache, self.index, sign_ins, jobs, events)
        self.searches = RemoteSearches(db, jobs, links, events, tasks)

        self.stand_ins = StandIns(
            store, queue, self.listing, snapshots, cache, sign_ins, self.index, links, policy, self.signer
        )
        self.passthrough = Passthrough(
            settings, box.save_settings, box.events, tickets, is_admin=person.is_admin
        )
        notices = Notices(settings, cache, self.copies, self.stand_ins, self.passthrough)
        questions = Questions(links, pushes, policy, consent, queue, tickets, is_admin=person.is_admin)
        upgrades = Upgrades(cache)
        online = Online(
            pushes,
            BaselineEstimator(links.meter, person.key),
            live,
            cache,
            catalog,
            shown_forms,
            questions,
            Cuts(intake, pushes, flights, events, tasks),
            bar,
        )
        written = WrittenPages(cache, shown_forms, store, visits, self.editor, self.copies)
        reads = ScriptReads(cache)
        offline = Offline(
            cache,
            sign_ins,
            tickets,
            self.copies,
            queue,
            intake,
            notices,
            upgrades,
            written,
            reads,
            keep_offers,
        )
        self.router = Router(
            links,
            live,
            cache,
            consent,
            snapshots,
            intake,
            online,
            offline,
            questions,
            notices,
            upgrades,
            self.passthrough,
            visits,
            seen,
            reads,
            Rhythms(db),
        )

    async def prepare(self) -> None:
        """Runs at start, before the link is used. A form that is `unknown` already needs no second warning."""
        waiting = [entry for entry in self.store.undelivered_writes() if entry.state != "unknown"]
        await self._restores.check(entry.next_errand_id() for entry in waiting)
        if self.settings.hold_at_start:
            await self.queue.hold_outstanding()

    def start(self) -> None:
        for part in (
            self.watches,
            self.dispatcher,
            self.catalog,
            self.bundles,
            self._erasures,
            self.deletions,
            self.index,
            self.news,
            self._job_sync,
        ):
            self.tasks.supervise(part.run)
        self.tasks.start(note_typed_text(self.db, self.store, self.stored_forms))

    async def stop(self) -> None:
        await self.intake.store_all()
        await self.tasks.cancel()

    async def close(self) -> None:
        self._commons.leave()
        del self.links.pushes[self.person.key]
        await self.index.close()
        await self.bodies.close()
        if self.db is not self.box.db:
            await self.db.close()
