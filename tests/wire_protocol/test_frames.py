from contextlib import suppress
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from wire_protocol.coding import varints
from wire_protocol.frames import MAX_PAYLOAD_BYTES, Frame, FrameReader, Kind, ProtocolError, read_varint
from wire_protocol.greetings import decode_greeting
from wire_protocol.invites import Invite, parse_address

FRAMES = st.builds(Frame, st.sampled_from(Kind), st.integers(0, 2**59), st.binary(max_size=300))


@given(st.lists(FRAMES), st.lists(st.integers(0, 2000)))
def test_frames_arrive_whole_however_their_bytes_are_split(frames, splits):
    data, reader = b"".join(frame.encode() for frame in frames), FrameReader()
    pieces = [data[start:stop] for start, stop in pairwise([0, *sorted(splits), None])]
    assert [frame for piece in pieces for frame in reader.feed(piece)] == frames
    assert not reader.is_mid_frame


@pytest.mark.parametrize("start", [b"\x0b" + varints.pack(MAX_PAYLOAD_BYTES + 1), b"\xff" * 9])
def test_an_oversized_frame_or_number_is_refused_at_its_start(start):
    with pytest.raises(ProtocolError):
        list(FrameReader().feed(start))


@pytest.mark.parametrize(
    ("payload", "cause"), [(b"\x80", "middle of a number"), (b"\x80" * 9, "longer than 9")]
)
def test_a_bad_number_in_a_payload_is_the_other_ends_fault(payload, cause):
    with pytest.raises(ProtocolError, match=cause):
        read_varint(payload)


@given(st.binary(max_size=40))
def test_noise_is_no_greeting_with_a_secret(noise):
    with suppress(ProtocolError):
        assert len(getattr(decode_greeting(Frame(Kind.GREETING, 0, b"\1" + noise)), "secret", b"")) < 16


@pytest.mark.parametrize("host", ["ssi.example", "2001:db8::1"])
def test_an_invite_survives_a_mail_program_and_shows_a_slip(host):
    invite = Invite(host, 7443, bytes(range(32)), bytes(range(16)))
    text = invite.encode()
    assert Invite.decode(f"artour pair '{text[:60]}\r\n  {text[60:].upper()}'\n") == invite
    with pytest.raises(ValueError, match="mistyped"):
        Invite.decode(text[:-20] + "7" + text[-19:])


def test_an_invites_server_name_survives_a_mail_program_and_shows_a_slip_or_a_cut():
    invite = Invite("ssi.example", 7443, bytes(range(32)), bytes(range(16)), "ssi-12")
    text = invite.encode()
    assert Invite.decode(f"artour pair {text[:-8]}\r\n  {text[-8:].upper()}.") == invite
    for damaged in text.replace("ssi-12", "ssi-21"), *(text[:-count] for count in range(1, 12)):
        with pytest.raises(ValueError, match="mistyped"):
            Invite.decode(damaged)


@pytest.mark.parametrize("host", ["ssi..example", ".example", "x" * 64 + ".example"])
def test_an_address_that_could_never_be_dialled_is_refused(host):
    with pytest.raises(ValueError, match="is not an address"):
        parse_address(f"{host}:7443")
