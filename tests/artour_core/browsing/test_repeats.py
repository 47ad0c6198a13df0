import pytest

from artour_core.browsing.repeats import replaces
from tests.artour_core.browsing.test_calls import NOW, call

DRAFT = "Fog until noon, and then a long swell from the west."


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
