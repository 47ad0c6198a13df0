"""What a data agent remembers of a watch."""

from msgspec import Struct, field

from artour_core.http_cache.stored_response import StoredResponse
from artour_core.jobs.watch.actions import PendingActions
from artour_core.jobs.watch.conditions import Facts
from artour_core.jobs.watch.files import Identity
from artour_core.jobs.watch.links import Trouble
from artour_core.jobs.watch.parts import Parts
from artour_core.jobs.watch.passed import Version
from artour_core.jobs.watch.polling import Answer
from artour_core.jobs.watch.spec import Notice

_NOTICES_KEPT = 12


class Observation(Struct, omit_defaults=True):
    """What is known of the resource. It is reset when the selector or the patterns change."""

    view: str = ""
    title: str = ""
    language: str = ""
    facts: Facts = Facts()
    baseline: Facts = Facts()
    """What the conditions compare with. It stays put while actions are under way."""
    pending: PendingActions | None = field(default=None, name="obligation")
    known: Answer | None = None
    backoff_until: float = field(default=0, name="rests_until")
    """A selector that had to be killed is not run for a while, so that it cannot keep the workers from others."""
    file: Identity | None = None
    links: bytes = b""
    troubles: dict[str, Trouble] = {}
    parts: Parts = field(default_factory=Parts)
    sheets: dict[str, StoredResponse] = {}
    worsened_at: int = 0
    """When the warning that now stands was reworded or went further than before, if no notice told of that."""
    furthest: dict[str, float] = {}
    """For each limit that holds, how far past it the figure has been since it crossed."""

    def end_actions(self, otherwise: Facts) -> None:
        """What has happened since their last notice is still to be judged."""
        self.baseline, self.pending = (self.pending and self.pending.told) or otherwise, None


class State(Struct, omit_defaults=True):
    """A watch's state between runs. A field's `name` is the key under which it is stored."""

    observation: Observation = field(default_factory=Observation, name="sight")
    version: int = 0
    plan: bytes = b""
    asked: int = 0
    checked_at: int = 0
    """Kept only while there is news to send."""
    failures: int = 0
    problem: str = ""
    """One that has lasted, or that the user has asked about."""
    has_told_failure: bool = False
    notices: list[Notice] = []
    has_news: bool = False
    posted: dict[str, bytes] = {}
    """The name of each part that the laptop has, or has waiting for it."""
    sent: dict[str, tuple[int, bytes]] = {}
    """For each webhook or address, the last notice that it took and the text at the time."""
    send_problem: str = ""
    figure_problem: str = ""
    versions: list[Version] = []
    """Those that someone may not have had yet."""
    untold_serial: int = 0
    """Of the last version that had no notice. Such versions and notices are counted together."""
    posted_serial: int = 0
    collected_serial: int = 0
    """The last serial that was posted to the laptop, and the last that it is known to have."""

    @property
    def last_serial(self) -> int:
        return self.notices[-1].serial if self.notices else 0

    @property
    def next_serial(self) -> int:
        return max(self.last_serial, self.untold_serial) + 1

    def tell(self, text: str, now: float, *, is_change: bool) -> None:
        notice = Notice(self.next_serial, int(now), text, is_change)
        self.notices = [*(each for each in self.notices if each.text != text), notice][-_NOTICES_KEPT:]
        self.has_news = True

    @property
    def kept_names(self) -> set[bytes]:
        observation, pending = self.observation, self.observation.pending
        known = [observation.facts, observation.baseline, *((pending.mark, pending.told) if pending else ())]
        names = {observation.links, observation.baseline.start, *self.posted.values()}
        names.update(facts.text for facts in known if facts)
        names.update(text for _, text in self.sent.values())
        names.update(
            stored.name for stored in (*observation.parts.responses.values(), *observation.sheets.values())
        )
        return names - {b""}
