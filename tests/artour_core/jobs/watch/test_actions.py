import msgspec
import pytest

from artour_core.jobs.watch.actions import Action, PendingActions
from artour_core.jobs.watch.conditions import Condition, Facts, Judge

JUDGE = Judge(bytes.decode)
CALM, GALE = Facts(b"calm", size=4, exists=True), Facts(b"A  Gale\nwarning", size=2000, exists=True)


@pytest.mark.parametrize(
    ("phrases", "needs_all", "before", "now", "count"),
    [
        (["changed"], False, Facts(), CALM, 0),
        (["changed", "appears 'gale warning'", "goes calm"], False, CALM, GALE, 3),
        (["appears gale"], False, Facts(), GALE, 0),
        (["appears gale", "changed"], False, Facts(is_unseen=True), GALE, 1),
        (["contains gale"], False, Facts(), GALE, 1),
        (["contains gale", "exists"], False, GALE, GALE, 0),
        (["not size ..1k"], False, CALM, GALE, 1),
        (["changed", "size 3k.."], True, CALM, GALE, 0),
        (["changed", "exists"], True, CALM, GALE, 1),
        (["not exists", "not contains gale", "not size 1..2"], False, Facts(), Facts(), 0),
    ],
)
def test_a_condition_is_a_reason_only_when_it_comes_true(phrases, needs_all, before, now, count):
    assert len(JUDGE.reasons(phrases, needs_all, before, now)) == count


@pytest.mark.parametrize(
    "phrase", ["", "not", "vanishes", "appears", "exists now", "size 5..1", "size ..", "size big"]
)
def test_a_faulty_condition_is_refused(phrase):
    with pytest.raises(ValueError):
        Condition.of(phrase)


def told(actions, *looks):
    """What is told at each look, a minute apart, with the pending actions stored and loaded between them."""
    pending, notices = PendingActions(msgspec.convert(actions, list[Action]), ["why"], CALM), []
    for minute, facts in enumerate(looks):
        notices.append(pending.advance(JUDGE, facts, 60 * minute, facts != CALM))
        pending = msgspec.msgpack.decode(msgspec.msgpack.encode(pending), type=PendingActions)
    assert not pending.steps
    return notices


def say(text=""):
    return [{"do": "notify", "text": text}]


def test_if_then_else():
    actions = [{"do": "if", "when": ["contains gale"], "then": say("reef"), "else": say("sail")}]
    assert told(actions, GALE) + told(actions, CALM) == [["reef"], ["sail"]]


def test_the_default_action_is_done_only_if_the_event_does_not_come_in_time():
    actions = [
        {"do": "wait", "event": ["goes gale"], "within": "2m", "then": say("over"), "else": say("still")}
    ]
    assert told(actions, GALE, CALM) == [[], ["over"]]
    assert told(actions, GALE, GALE, GALE) == [[], [], ["still"]]


def test_a_change_that_is_undone_before_the_recheck_is_never_told():
    actions = [{"do": "recheck", "after": "2m"}, *say()]
    assert told(actions, GALE, GALE, CALM) == [[], [], []]
    assert told(actions, GALE, CALM, GALE) == [[], [], ["why"]]


def test_a_repeat_ends_with_its_count_or_its_condition():
    actions = [{"do": "repeat", "every": "2m", "times": 2, "while": ["contains gale"], "actions": say()}]
    assert told(actions, GALE, GALE, GALE) == [["why"], [], ["why"]]
    assert told(actions, GALE, GALE, CALM) == [["why"], [], []]
