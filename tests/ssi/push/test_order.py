"""The order in which a page's head, its promises and its body reach the device."""

import pytest

from ssi.fetchers import Fetchers
from wire_protocol.http import Headers, Response, body_of
from wire_protocol.messages import Fetch, Head, Push, Segment
from wire_protocol.streams import Priority, Stream

FAST, SLOW = 10**8, 10**4
NAVIGATION = Headers([("accept", "text/html"), ("upgrade-insecure-requests", "1")])


@pytest.mark.parametrize(
    ("bytes_per_s", "status", "order"),
    [
        (FAST, 200, [Head, Push, Segment]),
        (SLOW, 200, [Push, Head, Segment]),
        (FAST, 302, [Push, Head, Segment]),
    ],
)
async def test_a_head_goes_ahead_of_the_promises_only_on_a_fast_link_and_if_it_names_nothing(
    connect, monkeypatch, bytes_per_s, status, order
):
    async def fetch(_, request):
        if not request.url.endswith("/page"):
            return Response(404, Headers(), body_of(b""))
        headers = Headers([("content-type", "text/html"), ("location", "/next")])
        return Response(status, headers, body_of(b"<img src=a.png>"))

    def take(stream, message, weight, take=Stream.take):
        if stream is page:
            arrived.append(type(message))
        take(stream, message, weight)

    monkeypatch.setattr(Fetchers, "fetch", fetch)
    monkeypatch.setattr(Fetchers, "fetch_guarded", fetch)
    monkeypatch.setattr(Stream, "take", take)
    arrived, page = [], None
    conversation, session = connect(on_stream=lambda _, opening: arrived.append(type(opening)))
    session.pace.bytes_per_s = bytes_per_s

    page = conversation.open(
        Fetch("GET", "https://a.test/page", NAVIGATION, push=True, follow=True), Priority.PAGE
    )
    await page.expect(Head)
    await page.expect(Segment)

    assert arrived[:3] == order
