"""What is made of a site's reply, in the shapes that frameworks and languages give it."""

import io
import json

import pytest

from artour_core.hypertext.forms.data_remarks import remarks_in_text
from ssi.forms.delivery import deliver
from tests.ssi.forms.test_renewals import SITE, Site, form
from wire_protocol.http import Headers, Request

MUTATION = {"query": "mutation { save }", "variables": {"input": {"title": "Pump failed", "level": "error"}}}


def finding(reply, sent=None, media_type="application/json"):
    remarks = remarks_in_text(reply if isinstance(reply, str) else json.dumps(reply), media_type, sent)
    if remarks.asks_to_sign_in:
        return "needs-sign-in"
    if remarks.is_unclear or (remarks.errors and remarks.confirms):
        return "unknown"
    return f"refused{remarks.quoted}" if remarks.errors else "done"


@pytest.mark.parametrize(
    "reply",
    [
        {"data": {"save": {"note": None, "userErrors": [{"field": ["title"], "message": "No room"}]}}},
        {"data": {"save": {"ok": False, "message": "No room"}}},
        {"data": {"save": {"__typename": "QuotaError", "message": "No room"}}},
        {"jsonrpc": "2.0", "id": 3, "result": {"success": False, "msg": "No room"}},
        {"d": {"IsSuccess": False, "Message": "No room"}},
        {"edit": {"result": "Failure", "info": "No room"}},
        {"ocs": {"meta": {"status": "failure", "message": "No room"}, "data": []}},
        {"code": 500, "msg": "No room", "requestId": "a1"},
        {"errcode": 40001, "errmsg": "No room"},
        {"fieldErrors": {"title": ["No room"], "text": []}},
        {
            "methodResponses": [
                ["Email/set", {"accountId": "a", "notCreated": {"k": {"description": "No room"}}}, "0"]
            ]
        },
        {"methodResponses": [["error", {"description": "No room"}, "0"]]},
        """)]}',\n{"error": "No room"}""",
    ],
)
def test_an_error_is_found_in_any_wrapper_and_quoted(reply):
    assert finding(reply, MUTATION) == "refused It said: “No room”"


@pytest.mark.parametrize(
    ("reply", "state"),
    [
        ({"data": {"save": {"note": {"id": 1, "error": "E4"}, "userErrors": []}}}, "done"),
        ({"data": {"save": {"title": "Pump failed", "level": "error"}}}, "done"),
        ({"id": 7, "title": "Pump failed", "status": "failed", "message": "It could not start"}, "done"),
        ({"run": {"run_id": "a1", "status": "FAILED"}}, "done"),
        ({"errcode": 0, "errmsg": "ok", "errors": {"title": []}, "code": 200}, "done"),
        ({"message": "Error report created"}, "done"),
        ({"success": True, "message": "2 invalid rows skipped"}, "done"),
        ({"id": 7, "status": "error"}, "refused"),
        ({"message": "Speichern fehlgeschlagen"}, "refused"),
        ('"保存に失敗しました"', "refused"),
        ("Impossible de valider la fiche", "refused"),
        ("Ohne Fehler gespeichert", "done"),
        ("false", "unknown"),
        ({"data": {"a": {"ok": True}, "b": {"ok": False}}}, "unknown"),
        ([{"result": 1}, {"error": "Session expired"}], "unknown"),
        ({"data": {"save": {"id": 1, "owner": None}}, "errors": [{"message": "No owner"}]}, "unknown"),
        ({"errors": [{"message": "Non", "extensions": {"code": "UNAUTHENTICATED"}}]}, "needs-sign-in"),
        ({"code": 401, "msg": "?"}, "needs-sign-in"),
        ({"type": "redirect", "location": "/login"}, "needs-sign-in"),
        ({"error": "Ihre Sitzung ist abgelaufen."}, "needs-sign-in"),
    ],
)
def test_a_record_that_is_about_an_error_is_told_from_a_refusal(reply, state):
    assert finding(reply, MUTATION).split()[0] == state


@pytest.mark.parametrize(
    ("reply", "state"),
    [
        (
            "<s:Envelope><s:Body><s:Fault><faultstring>No room</faultstring></s:Fault></s:Body></s:Envelope>",
            "refused",
        ),
        ('<rsp stat="fail"><err code="4"/></rsp>', "refused"),
        ("<reply><error/><error>0</error><saved>1</saved></reply>", "done"),
    ],
)
def test_a_fault_in_xml_is_a_refusal(reply, state):
    assert finding(reply, media_type="text/xml").split()[0] == state


def filled(text, beside="", more="<h1>Notes</h1>"):
    return form(more=more).replace("</textarea>", f"{text}</textarea>{beside}")


FEEDBACK = "<div><input name=day class='{}'><b class=invalid-feedback>Dag ontbreekt</b></div>"


@pytest.mark.parametrize(
    ("before", "shown", "afterwards", "state", "words"),
    [
        (
            filled(""),
            filled("hi", "<p class=text-red-600>Liian lyhyt</p>"),
            filled(""),
            "unknown",
            "still in it",
        ),
        (filled(""), filled("hi"), filled("hi"), "done", ""),
        (filled(""), filled("", more="<p class=error>hi</p>"), "", "done", ""),
        (filled(""), filled("", "<p class=field-error>Liian lyhyt</p>"), "", "refused", "Liian lyhyt"),
        (
            filled("", FEEDBACK.format("")),
            filled("", FEEDBACK.format("is-invalid")),
            "",
            "refused",
            "ontbreekt",
        ),
        (filled("", FEEDBACK.format("")), filled("", FEEDBACK.format("")), "", "done", ""),
        (filled(""), filled("", more="<p class=flash>No se pudo guardar</p>"), "", "refused", "No se pudo"),
        (filled(""), filled("", more="<p class=flash>Tallennettu</p>"), "", "done", "Tallennettu"),
    ],
)
async def test_a_refusal_that_redirects_back_to_the_form_is_not_delivered(
    before, shown, afterwards, state, words
):
    pages = iter([before, shown, afterwards])
    verdict = await Site(lambda *_: next(pages), "/edit").deliver(before)
    assert verdict.state == state and words in verdict.note


async def test_an_unmarked_complaint_on_another_page_leaves_the_outcome_unknown():
    pages = {
        "/edit": form(),
        "/list": "<h1>Reports</h1><p class='alert alert-warning'>2 licences expired</p>",
    }
    verdict = await Site(lambda _, target, __: pages[target], "/list").deliver(form())
    assert verdict.state == "unknown" and "2 licences expired" in verdict.note


@pytest.mark.parametrize(
    ("reply", "state"), [("<title>Huolto</title><p>Palaamme pian", "unknown"), ("<li>Fog", "done")]
)
async def test_a_whole_page_is_no_answer_to_a_scripts_json(reply, state):
    site, request = (
        Site(None, reply),
        Request("PUT", f"{SITE}/api", Headers([("Content-Type", "application/json")])),
    )
    delivery = await deliver(request, io.BytesIO(b'{"text": "Fog"}'), None, site.fetch, site.fetch)
    assert delivery.verdict.state == state


@pytest.mark.parametrize(
    ("reply", "afterwards", "state", "start"),
    [
        ("/list", filled("Old"), "unknown", "The site made no complaint, but it still shows the old values."),
        ("/list", filled("hi"), "done", "Delivered."),
        (
            "<title>Ilmoitus</title><p>Kiintiö on täynnä",
            filled("Old"),
            "unknown",
            "The site made no complaint",
        ),
        ("<title>Ilmoitus</title><p>Tallennettu", filled("hi"), "done", "Delivered."),
    ],
)
async def test_an_edit_is_judged_by_what_its_page_shows_afterwards(reply, afterwards, state, start):
    edits = iter([filled("Old"), afterwards])
    site = Site(lambda _, target, __: next(edits) if target == "/edit" else "<h1>Lista</h1>", reply)
    verdict = await site.deliver(filled("Old"))
    assert verdict.state == state and verdict.note.startswith(start)


@pytest.mark.parametrize(
    ("reply", "state", "start", "quote"),
    [
        ("<title>A</title><p>Kiintiö on täynnä", "done", "Sent, not confirmed.", "Kiintiö on täynnä"),
        ("/new", "done", "Sent, not confirmed.", ""),
        ("/warned", "done", "Sent, not confirmed.", "Kiintiö on täynnä"),
        (f"<title>A</title><p>{'Menu ' * 30}<p>It could not be stored", "unknown", "The site's", "be stored"),
        ("<title>A</title><p>Thank you", "done", "Delivered.", ""),
        ("/list", "done", "Delivered.", ""),
    ],
)
async def test_a_new_record_is_called_delivered_only_on_evidence(reply, state, start, quote):
    pages = {"/new": form(), "/list": "<h1>Lista</h1>", "/warned": "<p class=flash>Kiintiö on täynnä"}
    verdict = await Site(lambda _, target, __: pages[target], reply).deliver(form(), "/new")
    assert verdict.state == state and verdict.note.startswith(start) and quote in verdict.note


@pytest.mark.parametrize(
    ("markup", "found"),
    [
        (r"<div id=\"errorExplanation\">\n<p>Ei kelpaa<\/p><\/div>", "refused It said: “Ei kelpaa”"),
        (r"<form id=a style=display:none><p class=error>Ei<\/p><\/form>", "refused It said: “Ei”"),
        (r"<main class=overflow-hidden><p class=error>Ei<\/p><\/main>", "refused It said: “Ei”"),
        (r"<main class=hidden><p class=error>Ei<\/p><\/main>", "done"),
        (r"<ul class=\"rows\">\n<li>Two rows<\/li><\/ul>", "done"),
    ],
)
def test_a_piece_of_a_page_in_a_script_is_read_as_a_page(markup, found):
    assert finding(f"$('#form').html('{markup}');", media_type="text/javascript") == found


@pytest.mark.parametrize(
    ("old", "landing", "fields"),
    [
        ("Hi.", "<h1>Lista</h1>", []),
        ("Old", "<p class=flash>Thank you. An editor will look at it.", []),
        ("Old", "<h1>Lista</h1>", [("Age", "40")]),
    ],
)
async def test_an_edit_that_is_tidied_moderated_or_behind_a_cache_is_not_in_doubt(old, landing, fields):
    site = Site(lambda _, target, __: filled(old) if target == "/edit" else landing, "/list")
    plain = site.fetch

    async def fetch(request):
        response = await plain(request)
        response.headers = response.headers.plus(*fields)
        return response

    site.fetch = fetch
    assert (await site.deliver(filled(old))).state == "done"
