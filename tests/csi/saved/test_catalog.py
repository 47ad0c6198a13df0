"""The count of what a page's scripts read, against a clock that the test sets."""

from unittest.mock import Mock

import pytest

from csi.cache import catalog
from csi.requests import ClientRequest
from wire_protocol.http import Headers, Request

PAGE = "https://example.com/app"


@pytest.mark.parametrize(("script_at", "read_at", "counts"), [(300, 305, True), (3, 305, False)])
def test_a_read_that_follows_a_slow_bundle_is_part_of_opening_the_page(
    monkeypatch, script_at, read_at, counts
):
    cache = Mock(on_body=[], shown=lambda url: Mock(shown_at=0), responses=Mock(of_url=lambda url: []))
    pages = catalog.Catalog(cache, Mock())

    def request(url, destination):
        fields = {"User-Agent": "Mozilla/5.0", "Sec-Fetch-Site": "same-origin", "Referer": PAGE}
        fields |= {"Sec-Fetch-Dest": destination, "Sec-Fetch-Mode": "navigate" if url == PAGE else "cors"}
        fields["Accept"] = "text/html" if url == PAGE else "*/*"
        return ClientRequest.of(Request("GET", url, Headers(fields.items())))

    pages.note_request(request(PAGE, "document"))
    for at, path, destination, media_type in [
        (script_at, "main.js", "script", "text/javascript"),
        (read_at, "runs", "empty", "application/json"),
    ]:
        monkeypatch.setattr(catalog, "time", Mock(time=lambda at=at: at))
        saved = Mock(
            url=f"{PAGE}/{path}", status=200, size=900, headers=Headers([("Content-Type", media_type)])
        )
        cache.on_body[0](request(saved.url, destination), saved, False)
    assert [each.args[0][1] for each in cache.db.write_later.mock_calls] == [(900, PAGE)] * counts
