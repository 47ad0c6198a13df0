import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wire_protocol.frames import ProtocolError
from wire_protocol.header_reduction import CONTEXTS, SECRETS, MessageDecoder, MessageEncoder
from wire_protocol.http import Headers
from wire_protocol.messages import Fetch, Message

NOISE = random.Random(1).randbytes(40).hex()
NAMES = st.sampled_from(["Cookie", "cookie", "Authorization", "Set-Cookie", "Accept", "X-Odd"])
VALUES = st.sampled_from(["", "a=1", "a=1; b=2", "b=2;a=1; ", "; "]) | st.text(
    st.characters(max_codepoint=255)
)


def fetch(*fields):
    return Fetch("GET", "https://site.test/", Headers(fields))


def size_after(first, second, context="site"):
    encoder = MessageEncoder()
    encoder.encode(first, "site")
    return len(encoder.encode(second, context)[0])


def assert_exact(turns):
    encoder, decoder = MessageEncoder(), MessageDecoder()
    for context, fields in turns:
        payload, weight = encoder.encode(fetch(*fields), context, thorough=False)
        assert decoder.decode(payload) == (fetch(*fields), weight)


@given(st.lists(st.tuples(st.sampled_from(["", "a", "b"]), st.lists(st.tuples(NAMES, VALUES)))))
def test_any_run_of_messages_arrives_exact(turns):
    assert_exact(turns)


def test_the_ends_stay_in_step_past_their_limits_of_contexts_and_secrets():
    pick = random.Random(2).randrange
    cookies = ("; ".join(f"c={pick(3 * SECRETS)}" for _ in range(20)) for _ in range(600))
    assert_exact((str(pick(2) * pick(3 * CONTEXTS)), [("Cookie", cookie)]) for cookie in cookies)


def test_what_one_site_said_shortens_nothing_for_another():
    message = fetch(("X-Odd", NOISE))
    assert size_after(message, message) < 25
    assert size_after(message, message, "other") == size_after(fetch(), message, "other")


def test_a_guess_at_a_cookie_helps_only_if_all_of_it_is_right():
    real, close, far = (fetch(("Cookie", value)) for value in (NOISE, NOISE[:-1] + "x", "x" * len(NOISE)))
    assert size_after(real, real) + 70 < size_after(real, close) == size_after(real, far)


@pytest.mark.parametrize("context", ["", "site"])
def test_a_damaged_message_is_a_protocol_error_or_another_message(context):
    payload, pick = (
        MessageEncoder().encode(fetch(("Cookie", "a=1; b"), ("X", "y")), context)[0],
        random.Random(3),
    )
    refused = 0
    for _ in range(3000):
        at = pick.randrange(len(payload))
        try:
            message, _ = MessageDecoder().decode(payload[:at] + pick.randbytes(1) + payload[at + 1 :])
            assert isinstance(message, Message)
        except ProtocolError:
            refused += 1
    assert refused > 500
