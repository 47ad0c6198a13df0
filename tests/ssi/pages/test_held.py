"""The replies that lighter pages were made from."""

from ssi.pages.pages import Pages, held_replies
from ssi.replies import Reply
from wire_protocol.http import Headers, Request


def test_a_site_that_a_device_forgets_is_no_longer_held_for_it():
    held = held_replies()
    kept = {(1, "https://news.test/", "a"), (2, "https://www.bank.test/", "b")}
    for key in *kept, (1, "https://www.bank.test/", "b"):
        held[key] = Reply(Request("GET", ""), 200, Headers(), b"Balance")

    Pages(1, None, held, None, None).forget(lambda site: site == "bank.test")

    assert set(held) == kept
