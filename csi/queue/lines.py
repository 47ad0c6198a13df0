"""The order in which a site's writes go. They go one at a time, and a stuck one holds back what may depend on it.

- One that needs a sign-in holds back all that its author had already written for the site. Signing in and out, and
  the forms of the site's signed-out pages, such as a second factor, still go at once.
- Any but a refused one holds back later forms for the same record, which is the same address with the same ids.
- Any holds back what was written before it stopped and names its record, or a name or an id that it was to create.
- A preview holds back nothing, unless it needs a sign-in.
- A write that is held as a likely repeat holds back only what names an id that it alone would create.
"""

from artour_core.browsing.form_checks import split_digests
from csi.queue.entries import PENDING, Entry


def blockers_in(line: list[Entry]) -> dict[int, Entry]:
    """For each pending write that cannot go now, the earlier one that it waits for."""
    blockers: dict[int, Entry] = {}
    stuck: list[Entry] = []
    first: Entry | None = None
    for entry in line:
        if entry.hold_reason == "upload":
            continue
        if entry.state not in PENDING or entry.stands_aside:
            stuck.append(entry)
        elif entry.state != "sending" and (needed := next((e for e in stuck if depends_on(entry, e)), None)):
            blockers[entry.id] = blockers.get(needed.id, needed)
            stuck.append(entry)
        elif first and entry.state != "sending":
            blockers[entry.id] = first
        else:
            first = first or entry
    return blockers


def ahead_of(new: Entry, line: list[Entry]) -> Entry | None:
    """What a write must wait for before it is sent live. A script keeps its own order, so only what it depends on."""
    if new.details.subject and new.details.subject.is_scripts:
        return next((each for each in line if each.hold_reason != "upload" and depends_on(new, each)), None)
    return blockers_in([*line, new]).get(new.id)


def depends_on(later: Entry, earlier: Entry) -> bool:
    """Whether sending `later` without `earlier` might do something else than the user meant."""
    ours, theirs = later.details.subject, earlier.details.subject
    if not ours or not theirs:
        return True
    # Whoever goes on writing after an entry has stopped does not count on it.
    is_unaware = earlier.finished_at is None or later.created_at < earlier.finished_at
    if earlier.state == "needs-sign-in" and is_unaware and later.has_author_of(earlier):
        return True
    if theirs.is_trial:
        return False
    is_named = not set(split_digests(theirs.names)).isdisjoint(split_digests(ours.mentions))
    if earlier.hold_reason == "repeat":
        return is_named
    if ours.record == theirs.record:
        # The site has not acted on what it refused, and this says anew what the record is to be.
        return earlier.state != "refused" and (is_unaware or not ours.is_scripts)
    if not ours.is_scripts and later.details.form_url and later.details.form_url == earlier.details.form_url:
        return False
    return is_unaware and is_named
