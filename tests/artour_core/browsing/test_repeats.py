import pytest

from artour_core.browsing.repeats import likeness_of, replaces
from tests.artour_core.browsing.test_calls import NOW, call

DRAFT = "Fog until noon, and then a long swell from the west."
A, B = "3f2b8c1e-9d4a-4b6f-8e21-5a7c9d0e1f23", "7c1d2e3f-4a5b-4c6d-9e7f-8a9b0c1d2e3f"


def mutation(**variables):
    return {
        "query": "mutation($id: ID, $text: String) { updateNote(id: $id, text: $text) }",
        "variables": variables,
    }


@pytest.mark.parametrize(
    ("method", "target", "old", "new"),
    [
        ("PATCH", "/items/5", {"count": 3}, {"count": 4, "done": True}),
        ("PUT", "/notes/5", {"text": "a", "tags": ["x", "y"]}, {"text": "b", "tags": []}),
        ("PUT", "/pages/home", {"title": "home", "list": "a b"}, {"title": "home", "list": "c"}),
        ("PUT", "/pages/home", {"text": "Fog"}, {"text": "Fog until noon"}),
        (
            "POST",
            "/save",
            {"id": 5, "doc": DRAFT, "at": NOW},
            {"id": 5, "doc": f"{DRAFT} Rain.", "at": NOW + 5},
        ),
        ("POST", "/runs/set-tag", {"key": "note", "value": "a"}, {"key": "note", "value": "b"}),
        ("POST", "/graphql", mutation(id=5, text="a"), mutation(id=5, text="b")),
    ],
)
def test_a_later_version_replaces_an_earlier(method, target, old, new):
    later = call(target, new, method)
    assert later.is_save and replaces(later, call(target, old, method))


@pytest.mark.parametrize(
    ("method", "target", "old", "new"),
    [
        ("PUT", "/notes", {"note": {"id": 1, "text": "a"}}, {"note": {"id": 2, "text": "b"}}),
        ("PUT", "/notes", {"title": "Stores"}, {"title": "Fuel"}),
        ("PATCH", "/notes/5", {"field": "title", "value": "a"}, {"field": "body", "value": "b"}),
        ("PATCH", "/notes/5", {"what": "title", "value": "a"}, {"what": "body", "value": "a"}),
        ("PATCH", "/notes/5", {"lang": "en", "text": "a"}, {"lang": "fr", "text": "b"}),
        ("PATCH", "/notes/5", {"tags": []}, {"title": "a"}),
        ("PATCH", "/surveys/5", {"answers": {"1": "a"}}, {"answers": {"2": "b"}}),
        ("PATCH", "/stock/5", {"$inc": {"count": 1}}, {"$inc": {"count": 1}}),
        ("POST", "/sheets/update", {"id": 5, "cells": [["A1", "a"]]}, {"id": 5, "cells": [["A2", "b"]]}),
        ("POST", "/marks/save", "id=5&student=ann&mark=A", "id=5&student=bob&mark=A"),
    ],
)
def test_a_save_of_something_else_at_the_same_address_replaces_nothing(method, target, old, new):
    assert not replaces(call(target, new, method), call(target, old, method))


def are_alike(target, same, name, one, other):
    first, second = (likeness_of(call(target, same | {name: each})) for each in (one, other))
    return first.whole == second.whole


@pytest.mark.parametrize(
    ("name", "one", "other"),
    [
        ("id", A, B),
        ("id", "x7Kp2_aQ9z", "Lm3-Rt8bWc"),
        ("id", "new-1", "new-2"),
        ("id", NOW * 1000 - 90_123, NOW * 1000),
        ("requestId", "r1", "r2"),
        ("clientMutationId", 1, 2),
        ("elapsed", 2.5, 9.25),
        ("time", 2.517, 9.253),
        ("created_at", "2027-01-15T11:00:07.120", "2027-01-15T11:00:19.870"),
    ],
)
def test_what_a_script_makes_afresh_is_no_difference(name, one, other):
    assert are_alike("/log", {"litres": 5}, name, one, other)


@pytest.mark.parametrize(
    ("name", "one", "other"),
    [
        ("duration", 1.5, 2.25),
        ("duration_ms", 60_000, 90_000),
        ("timestamp", "2027-01-14T06:00:00.000Z", "2027-01-14T12:00:00.000Z"),
        ("started_at", NOW - 7200, NOW - 3600),
        ("client_id", 5, 6),
        ("part_id", "SKU-1001", "SKU-1002"),
        ("item_id", "4006381333931", "4006381333948"),
        ("key", "temperature", "newsletter"),
        ("recipient_id", A, B),
    ],
)
def test_what_a_user_types_or_picks_is_a_difference(name, one, other):
    assert not are_alike("/log", {"litres": 5}, name, one, other)


@pytest.mark.parametrize(
    ("target", "same"),
    [
        ("/tasks/done", {}),
        ("/tasks/state", {"done": True}),
        ("/ajax", {"action": "trash"}),
        ("/graphql", {"query": "mutation($id: ID) { deleteNote(id: $id) }"}),
    ],
)
def test_an_id_with_nothing_to_make_a_record_of_is_a_records(target, same):
    assert not are_alike(target, same, "id", A, B)
