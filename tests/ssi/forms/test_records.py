"""A script's save is compared with its record, before and after it goes."""

import io
import json

import pytest

from artour_core.browsing.records import id_of, seen_in
from ssi.forms.delivery import deliver
from tests.artour_core.browsing.test_calls import call
from wire_protocol.http import Headers, Request, Response, body_of

URL, JSON = "https://example.com/notes/5", Headers([("Content-Type", "application/json")])
FOG, MIST, RAIN = ({"id": 5, "title": each} for each in ("Fog", "Mist", "Rain"))


async def outcome(save, read, *answers):
    """`answers` are to each request in turn. Returns the state and the methods."""
    left, methods = iter(answers), []

    async def fetch(request):
        methods.append(request.method)
        status, value = (each, {}) if isinstance(each := next(left), int) else (200, each)
        return Response(status, JSON, body_of(json.dumps(value).encode()))

    seen = seen_in(call("/notes/5", save, "PUT"), URL, json.dumps(read), is_own_address=True)
    body = io.BytesIO(json.dumps(save).encode())
    delivery = await deliver(Request("PUT", URL, JSON), body, None, fetch, fetch, seen=seen)
    return delivery.verdict.state, " ".join(methods)


@pytest.mark.parametrize(
    ("save", "wrapped"),
    [
        ({"title": "Mist"}, lambda note: {"data": note}),
        ({"note": {"title": "Mist"}}, lambda note: [{"id": 4, "title": "Sun"}, note]),
        ({"title": "Mist"}, lambda note: {"id": 5, "attributes": {"title": note["title"]}}),
        ({"title": "Mist"}, lambda note: {"title": note["title"]}),
    ],
)
async def test_the_record_is_found_however_it_is_wrapped(save, wrapped):
    assert id_of(call("/notes/5", save, "PUT")) == "5"
    assert await outcome(save, wrapped(FOG), wrapped(RAIN), wrapped(RAIN)) == ("conflict", "GET GET")


@pytest.mark.parametrize(
    ("answers", "state", "methods"),
    [
        ([FOG, MIST], "done", "GET PUT"),
        ([MIST, {}], "done", "GET PUT"),
        ([FOG, {}, MIST], "done", "GET PUT GET"),
        ([FOG, {"viesti": "Ei oikeutta"}, FOG], "unknown", "GET PUT GET"),
        ([FOG, 202], "done", "GET PUT"),
        ([FOG, 204], "done", "GET PUT"),
        ([FOG, {"message": "Thank you. An editor will look at it."}, FOG], "done", "GET PUT GET"),
        ([RAIN, RAIN | {"title": "Hail"}, MIST], "done", "GET GET PUT"),
        ([500, {}], "done", "GET PUT"),
        ([401, 401], "needs-sign-in", "GET PUT"),
        ([404], "conflict", "GET"),
    ],
)
async def test_only_a_lasting_change_is_a_conflict_and_a_save_that_changes_nothing_is_in_doubt(
    answers, state, methods
):
    assert await outcome(MIST, FOG, *answers) == (state, methods)


@pytest.mark.parametrize(("saved", "shown"), [(" fog ", "Fog"), (5, "5.00"), ("", None)])
async def test_a_value_that_the_site_tidies_back_is_no_failure(saved, shown):
    record = FOG | {"title": shown}
    assert await outcome({"title": saved}, record, record, record) == ("done", "GET PUT")


@pytest.mark.parametrize("name", ["updatedAt", "last_update", "modificationDate", "mtime", "savedAt"])
async def test_the_time_of_the_last_change_is_no_conflict(name):
    read, now = FOG | {name: 1}, FOG | {name: 2}
    assert await outcome(read | MIST, read, now, MIST) == ("done", "GET PUT")
