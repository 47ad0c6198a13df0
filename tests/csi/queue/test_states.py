"""The transition table by itself, tried exhaustively."""

import re
from pathlib import Path
from typing import NamedTuple, get_args

import pytest
from msgspec.structs import replace

from csi.queue import states as table
from csi.queue.entries import PENDING, STATES, TROUBLED, Details, Entry, Kind
from csi.queue.states import TRANSITIONS, IllegalMove, apply, next_phase, phase_of

ROOT = Path(__file__).parents[3]
KINDS = get_args(Kind.__value__)
EVENTS = [
    table.Offered(),
    table.HandedOver(b"run"),
    table.PageArrived("https://a.test/", "A"),
    table.Postponed(),
    table.NotSent(),
    table.FoundLarge("It is large."),
    table.FoundCostly(),
    table.FoundAlike("It looks like entry 1.", b""),
    table.Resized(b"", 0, []),
    table.Resized(b"", 0, [], "user"),
    *(table.Concluded(state) for state in STATES),
    table.Answered(),
    table.Held("user"),
    table.Held("start"),
    table.Withdrawn(),
    table.Released(),
    table.Resent(),
    table.Revised("https://a.test/", Details([])),
    table.Revised("https://a.test/", Details([]), "user"),
    table.CameLate("It came late."),
    table.SetAside(),
    *(table.Reported(state) for state in STATES),
    table.Amended(is_urgent=True),
    table.Deleted(),
]


def new(kind):
    method = {"write": "POST", "job": "JOB"}.get(kind, "GET")
    return Entry(1, kind, method, "https://a.test/", Details([]), 1, 0, is_in_line=kind == "write")


def reachable(start, steps, key):
    found, waiting = {key(start): start}, [start]
    while waiting:
        for each in steps(waiting.pop()):
            if key(each) not in found:
                found[key(each)] = each
                waiting.append(each)
    return list(found.values())


def shape(entry):
    """All of an entry but the random id."""
    return repr(replace(entry, details=replace(entry.details, errand_id=b"")))


def entries_of(kind):
    def steps(entry):
        return [apply(entry, event, 1) for event in EVENTS if next_phase(entry, event)]

    return reachable(new(kind), steps, shape)


def test_the_events_tried_here_are_all_that_there_are():
    assert {type(event) for event in EVENTS} == set(table.Event.__subclasses__())
    assert {move.event for move in TRANSITIONS} == set(table.Event.__subclasses__())


@pytest.mark.parametrize("kind", KINDS)
def test_every_entry_that_can_arise_is_consistent_and_every_other_move_raises(kind):
    for entry in entries_of(kind):
        assert (entry.state == "held") == (entry.hold_reason is not None)
        assert (entry.state in PENDING) == (entry.finished_at is None)
        assert not entry.is_handed_over or (kind, entry.state) == ("write", "sending")
        if kind == "write" and entry.state not in TROUBLED:
            assert entry.is_in_line == (entry.state != "done")
        for event in EVENTS:
            if not next_phase(entry, event):
                with pytest.raises(IllegalMove):
                    apply(entry, event, 1)


class World(NamedTuple):
    """A write, and an SSI that keeps its word: it sends an id only once handed over, at most once, and tells no lie."""

    entry: Entry
    ssi_has_it: bool = False
    has_gone: bool = False
    """Under its present errand id."""
    sends: int = 0
    """Since the user last chose to send it."""


def steps_in(world):
    entry = world.entry
    if world.ssi_has_it and not world.has_gone:
        yield world._replace(has_gone=True, sends=world.sends + 1)
    for event in EVENTS:
        if next_phase(entry, event) in (None, "deleted"):
            continue
        is_ssis_word = isinstance(event, table.NotSent | table.Withdrawn)
        if (is_ssis_word and world.has_gone) or world.sends > 1:
            continue
        after = world._replace(entry=apply(entry, event, 1))
        if after.entry.details.errand_id != entry.details.errand_id:
            is_users_choice = entry.state in TROUBLED and isinstance(event, table.Resent | table.Revised)
            # An id that is dropped on nobody's word may still be sent.
            strays = world.ssi_has_it and not world.has_gone and not is_ssis_word
            after = World(after.entry, sends=0 if is_users_choice else world.sends + strays)
        yield after._replace(ssi_has_it=after.ssi_has_it or isinstance(event, table.HandedOver))


def worlds():
    return reachable(World(new("write")), steps_in, lambda world: (shape(world.entry), *world[1:]))


def test_no_path_sends_a_write_twice_or_calls_it_held_when_it_may_go():
    found = worlds()
    assert max(world.sends for world in found) == 1
    assert {phase_of(world.entry) for world in found} == {*STATES, "handed-over"} - {"partial"}
    assert not [world for world in found if world.ssi_has_it and world.entry.state in ("queued", "held")]


def test_that_search_finds_the_fault_in_a_table_that_lets_a_handed_over_write_be_edited(monkeypatch):
    monkeypatch.setitem(table._TARGETS, (table.Revised, "write", "handed-over"), ("queued",))
    assert max(world.sends for world in worlds()) == 2


def test_the_users_hold_takes_the_place_of_any_that_is_released_for_them():
    held = apply(new("write"), table.Held("start"), 1)
    assert apply(held, table.Held("user"), 1).hold_reason == "user"


def test_the_manual_has_the_same_table():
    def cell(names):
        return ", ".join(f"`{name}`" for name in names) or "unchanged"

    page = (
        (ROOT / "docs/architecture.md")
        .read_text("utf-8")
        .partition("| Event | Kinds |")[2]
        .partition("\n\n")[0]
    )
    written = [[text.strip() for text in line.split("|")[1:5]] for line in page.splitlines()[2:]]
    groups = {"any state": STATES, "trouble": TROUBLED}
    for row in written:
        for word, names in groups.items():
            row[1:] = [text.replace(word, cell(names)) for text in row[1:]]
        row[1] = row[1].replace("all", cell(("page", "refresh", "write", "job")))
    assert written == [[f"`{move.event.__name__}`", *map(cell, move[1:])] for move in TRANSITIONS]


def test_only_the_store_has_sql_on_entries():
    sources = [path for folder in ("csi", "artour") for path in (ROOT / folder).rglob("*.py")]
    # The text index is another database, with a table of the same name.
    sources.remove(ROOT / "csi/cache/index.py")
    sql = re.compile(r"\b(FROM|INTO|UPDATE|JOIN) entries\b")
    assert [path.relative_to(ROOT).as_posix() for path in sources if sql.search(path.read_text("utf-8"))] == [
        "csi/queue/store.py"
    ]
