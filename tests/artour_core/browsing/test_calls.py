import io
import json

import pytest

from artour_core.browsing.calls import Call, steady_address
from artour_core.hypertext.forms.submissions import parse_submission
from wire_protocol.http import Headers

SITE, NOW = "https://example.com", 1_800_000_000


def call(target, body="", method="POST", now=NOW, **fields):
    kind = "application/x-www-form-urlencoded" if isinstance(body, str) else "application/json"
    data = io.BytesIO((body if isinstance(body, str) else json.dumps(body)).encode())
    headers = Headers([("Content-Type", kind), *((name.replace("_", "-"), v) for name, v in fields.items())])
    return Call(parse_submission(method, SITE + target, kind, data), headers, now)


@pytest.mark.parametrize(
    ("target", "body", "intent"),
    [
        ("/api/runs/search", {"filter": "delete"}, "read"),
        ("/index/_search", {"query": {"match": 1}}, "read"),
        ("/svc.Notes/ListNotes", {}, "read"),
        ("/rpc", {"jsonrpc": "2.0", "method": "item.get", "id": 4}, "read"),
        ("/ajax.php", "action=list&box=in", "read"),
        ("/graphql", {"query": 'query Q { a(b: "mutation") }'}, "read"),
        ("/graphql", [{"query": "{ a }"}, {"query": "mutation { b }"}], "write"),
        ("/graphql", {"query": "mutation GetIt { b }", "operationName": "GetIt"}, "write"),
        ("/graphql", {"operationName": "Anything"}, "write"),
        ("/graphql", {"query": "query Plan($mutation: ID) { me { subscription { id } } }"}, "read"),
        ("/graphql", {"query": "query Analytics { a }", "operationName": "Analytics"}, "read"),
        ("/call/partner/web_search_read", {}, "read"),
        ("/api/get-analytics", {}, "read"),
        ("/api/createBeacon", {"name": "North cardinal"}, "write"),
        ("/api/renameSearch", {"to": "a"}, "write"),
        ("/api/updatePresence", {}, "heartbeat"),
        ("/messages/5/read", "", "write"),
        ("/api/list", {"title": "Stores"}, "write"),
        ("/api/saved-search", {"q": "a"}, "write"),
        ("/api/saved/search", {"q": "a"}, "write"),
        ("/users/get_or_create", {}, "write"),
        ("/search", "action=save", "write"),
        ("/db/query", {"sql": "DELETE FROM t"}, "write"),
        ("/support", {"query": "Where is it?"}, "write"),
        ("/ajax.php", "action=heartbeat&post=5", "heartbeat"),
        ("/?_action=keep-alive", "", "heartbeat"),
        ("/inbox/checkForUpdates", "", "heartbeat"),
        ("/rooms/5/check-in", "", "write"),
        ("/polls/5/vote", "", "write"),
    ],
)
def test_in_doubt_a_post_is_a_write(target, body, intent):
    assert call(target, body).intent == intent


def test_the_method_that_the_site_goes_by_decides():
    assert call("/search", {}, x_http_method_override="PUT").intent == "write"
    assert call("/posts", {}, x_http_method_override="GET").intent == "read"


@pytest.mark.parametrize(
    ("target", "body", "method", "is_save"),
    [
        ("/notes/5", {"text": "a"}, "PUT", True),
        ("/notes/5", {"id": 5}, "POST", True),
        ("/?rest_route=/posts/5/autosaves", {}, "POST", True),
        ("/runs/set-tag", {"run_id": "a1", "key": "note"}, "POST", True),
        ("/threads/5", {"text": "a"}, "POST", False),
        ("/notes/save", {"id": None, "text": "a"}, "POST", False),
        ("/boards/5/cards/save", {"text": "a"}, "POST", False),
        ("/notes/5", [{"op": "add"}], "PATCH", False),
    ],
)
def test_only_new_values_for_a_known_record_are_a_save(target, body, method, is_save):
    assert call(target, body, method).is_save is is_save


@pytest.mark.parametrize(
    ("query", "left"),
    [
        (f"?box=in&lock=wait{NOW}123&_=1700000000001", "?box=in"),
        (f"?{NOW - 2}", ""),
        ("?r=0.123456789012&nocache=k3j4h5g", ""),
        (f"?since={NOW - 3600}&id={NOW}000&lat=0.123456789012&_=2&page=2", None),
    ],
)
def test_only_the_time_and_cache_busters_are_left_out_of_an_address(query, left):
    assert steady_address(f"{SITE}/a{query}", NOW) == f"{SITE}/a{query if left is None else left}"


def test_two_reads_match_only_if_they_ask_the_same():
    one = call("/search", {"q": "cod", "at": NOW, "csrf": "a"})
    assert (
        one.fingerprint
        == call("/search", {"q": "cod", "at": NOW + 900, "csrf": "b"}, now=NOW + 900).fingerprint
    )
    others = [call("/search", {"q": "eel", "at": NOW}), call("/search?page=2", {"q": "cod", "at": NOW})]
    assert one.fingerprint not in [each.fingerprint for each in others]


def test_a_get_that_is_named_as_an_act_is_a_write():
    intents = [
        call(f"/ajax?action={verb}&id=5", method="GET").intent for verb in ("delete", "mark_read", "edit")
    ]
    assert intents == ["write", "write", "read"]


@pytest.mark.parametrize(
    ("target", "body", "intent"),
    [
        ("/admin/ping/page/4/1/", "has_changes=1", "heartbeat"),
        ("/editing-sessions/release/1/", "csrf=a", "heartbeat"),
        ("/ticket/1", "comment=Fog&preview=1", "heartbeat"),
        ("/articles", "title=Fog&preview=A+short+teaser", "write"),
        ("/classes/edit_session/4", "title=Knots", "write"),
        ("/monitors/ping/add", "host=a", "write"),
        ("/settings", {"preview": True}, "write"),
    ],
)
def test_presence_and_previews_are_heartbeats(target, body, intent):
    assert call(target, body).intent == intent
