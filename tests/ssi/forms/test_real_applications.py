"""What the user's waivers do in Django's admin, MediaWiki and DokuWiki. The plain cases are run in Chromium."""

from dataclasses import replace

import msgspec
import pytest

from tests.support.apps import APPS, django_admin
from tests.support.apps.app import Stored
from tests.support.apps.late_forms import COLLEAGUE, ME, MINE, ORIGINAL, SAVED, THEIRS, UNTOUCHED
from tests.support.apps.visitor import Visitor
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, read_body


@pytest.fixture(scope="module", params=APPS)
def app(request, tmp_path_factory):
    with APPS[request.param](tmp_path_factory.mktemp(request.param)) as started:
        yield started


@pytest.fixture(scope="module")
def django(tmp_path_factory):
    with django_admin(tmp_path_factory.mktemp("django")) as started:
        yield started


async def signed_in(app):
    user = Visitor(app)
    await user.sign_in(ME)
    user.posts = 0
    return user


async def editing(app, name, values=None):
    app.write(name, ORIGINAL)
    user = await signed_in(app)
    return user, await user.fill(app.edit_path(name), values or {app.text_field: MINE})


async def test_a_lapsed_sign_in_is_never_waived_and_one_click_sends_after_signing_in(app):
    user, filled = await editing(app, "lapsed")
    assert len(msgspec.msgpack.encode(filled.check)) < 160
    app.expire_sign_ins()
    for _ in range(2):
        verdict = (await user.deliver(filled, "signed_in_again", "other_sign_in", "despite_conflict")).verdict
        assert (verdict.state, verdict.confirm, user.posts) == ("needs-sign-in", None, 0)
    await user.sign_in(ME)
    assert (await user.deliver(filled, "signed_in_again")).verdict.state == "done"
    assert app.stored("lapsed") == SAVED


async def test_it_goes_as_another_user_only_when_that_very_thing_is_confirmed(app):
    user, filled = await editing(app, "handover")
    if app.name == "dokuwiki":
        app.expire_locks()
    await user.sign_in(COLLEAGUE)
    assert (await user.deliver(filled, "signed_in_again")).verdict.confirm == "other_sign_in"
    assert app.stored("handover") == UNTOUCHED
    assert (await user.deliver(filled, "other_sign_in")).verdict.state == "done"
    assert app.stored("handover") == Stored(MINE, COLLEAGUE)


async def test_sending_despite_a_conflict_leaves_the_applications_own_guards_in_force(app):
    user, filled = await editing(app, "contested")
    app.write("contested", THEIRS)
    [(name, (theirs,))] = (await user.deliver(filled)).verdict.theirs
    assert (name, theirs.strip()) == (app.text_field, THEIRS)
    verdict = (await user.deliver(filled, "despite_conflict")).verdict
    expected = ("done", SAVED) if app.name == "django" else ("refused", Stored(THEIRS, COLLEAGUE))
    assert (verdict.state, app.stored("contested")) == expected


async def test_other_records_go_unasked_but_a_second_edit_from_one_copy_does_not_undo_the_first(app):
    user, first = await editing(app, "twice")
    again = await user.fill(app.edit_path("twice"), {app.text_field: "Gutters are blocked."})
    other = await user.fill(app.edit_path("bravo"), {app.text_field: MINE})
    states = [(await user.deliver(each)).verdict.state for each in (first, other, again)]
    assert states == ["done", "done", "conflict"]
    assert app.stored("twice") == app.stored("bravo") == SAVED


async def test_an_unchecked_form_with_a_stale_token_does_not_pass_for_delivered(app):
    user, filled = await editing(app, "unchecked", {app.text_field: MINE, app.token_field: "0" * 32})
    verdict = (await user.deliver(replace(filled, check=None))).verdict
    assert (verdict.state, verdict.checked, app.stored("unchecked")) == ("refused", False, UNTOUCHED)


async def test_an_unchecked_form_that_is_led_to_the_sign_in_page_needs_a_sign_in(django):
    user, filled = await editing(django, "led")
    django.expire_sign_ins()
    verdict = (await user.deliver(replace(filled, check=None))).verdict
    assert (verdict.state, verdict.sent, django.stored("led")) == ("needs-sign-in", True, UNTOUCHED)


async def test_a_file_survives_a_new_token_and_cookie_and_the_result_holds_the_receipt(django):
    user, photo = await signed_in(django), bytes(range(256)) * 3000
    filled = await user.fill(django.add_path, {"site": "depot", "notes": MINE}, {"photo": photo})
    user.jar = type(user.jar)(cookie for cookie in user.jar.cookies if cookie.name != "csrftoken")
    delivery = await user.deliver(filled)
    assert (delivery.verdict.state, delivery.url) == ("done", django.url + django.list_path)
    assert b"was added successfully" in await read_body(delivery.response.body, 1 << 20)
    assert (django.stored("depot"), django.photo("depot")) == (SAVED, photo)


async def test_a_lost_reply_is_unknown_and_makes_one_record(django):
    user = await signed_in(django)
    filled = await user.fill(django.add_path, {"site": "quay"})

    async def send(request):
        await user.fetch(request)
        raise FetchError(FailureKind.CONNECTION_TERMINATED, "The connection broke.")

    assert (await user.deliver(filled, send=send)).verdict.state == "unknown"
    assert len(django.ids("quay")) == 1
