"""What a well-behaved CSI never sends, and so needs a conversation that the test drives."""

import pytest

from tests.wire_protocol.conftest import Pair
from wire_protocol.conversation import MAX_STREAMS
from wire_protocol.header_reduction import MAX_MESSAGE_BYTES
from wire_protocol.http import FetchError, Headers
from wire_protocol.messages import Fetch, Head, Tunnel
from wire_protocol.streams import Priority


async def test_a_stream_too_many_is_reset_and_the_others_go_on():
    pair = Pair()
    *others, last = [pair.client.open(Tunnel("site.test", 443), Priority.EMBED) for _ in range(MAX_STREAMS)]
    with pytest.raises(FetchError):
        await pair.settle(last.receive())
    assert not any(stream.is_lost for stream in others)


async def test_a_message_that_is_too_long_fails_its_own_stream_with_the_cause():
    pair = Pair()
    near, far = pair.open()
    headers = Headers([("Cookie", "x" * MAX_MESSAGE_BYTES)])
    refused = pair.client.open(Fetch("GET", "https://site.test/", headers), Priority.PAGE, "site.test")
    with pytest.raises(FetchError, match="over the limit of 768 KiB") as caught:
        await refused.expect(Head)
    assert not caught.value.sent
    far.send(
        head := Head(200, Headers([("Set-Cookie", "x" * (MAX_MESSAGE_BYTES - 100))])), context="site.test"
    )
    assert await pair.settle(near.receive()) == [head]
