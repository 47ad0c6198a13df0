import json
import random
import re
import tracemalloc
from pathlib import Path

import brotli
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from wire_protocol.coding import copies, ppmd, primed, varints, zstd
from wire_protocol.coding.coders import MAX_BASES, MAX_SEGMENT_BYTES, Coder, Decoder, available, encode

GEO, FAST, SLOWEST = 256e3, 12.5e6, 300
ALL = frozenset(Coder)
WORDS = re.findall(rb"[a-z]{3,}", Path(json.__file__).read_bytes())


def page(seed, paragraphs=60):
    rng = random.Random(seed)
    return b"".join(b"<p>%s</p>\n" % b" ".join(rng.choices(WORDS, k=40)) for _ in range(paragraphs))


def decode(coder, payload, bases, size, step=1 << 30):
    decoder = Decoder(coder, bases, size)
    parts = [decoder.feed(payload[i : i + step], last=False) for i in range(0, len(payload), step)]
    return b"".join(parts) + decoder.feed(b"", last=True)


def round_trip(data, bases=(), rate=GEO, coders=ALL, step=1 << 30):
    coded = encode(data, bases, bytes_per_s=rate, coders=coders)
    assert decode(coded.coder, coded.payload, [bases[i] for i in coded.bases], len(data), step) == data
    assert len(coded.payload) + 6 * len(coded.bases) <= len(data)
    assert coded.coder in {*coders, Coder.RAW}
    return coded


def sample(coder):
    """A body, its base and its payload in this coder."""
    data, base = page(1, 10) + b"\xff" + page(2, 10), page(2, 20)
    code = {
        Coder.RAW: lambda: data,
        Coder.ZSTD: lambda: zstd.encode(data, [base], 9),
        Coder.BROTLI: lambda: brotli.compress(data),
        Coder.PPMD: lambda: primed.encode(data, [base], 16, 4096),
    }
    return data, base, code[coder]()


def test_this_machine_has_every_coder():
    assert available() == ALL


def test_ppmd_is_not_offered_when_it_writes_other_bytes(monkeypatch):
    monkeypatch.setattr(ppmd, "MODEL_BYTES", 1 << 16)
    monkeypatch.setattr(primed, "passes_self_test", primed.passes_self_test.__wrapped__)
    assert available() == {Coder.RAW, Coder.ZSTD, Coder.BROTLI}


PIECES = st.sampled_from([page(i, 2) for i in range(4)] + [b"\xff", b"\xff" * 500, b"1.5"]) | st.binary()
BODIES = st.lists(PIECES, max_size=8).map(b"".join)


@settings(max_examples=120, deadline=None, derandomize=True)
@given(
    BODIES,
    st.lists(BODIES, max_size=MAX_BASES + 1),
    st.sampled_from([SLOWEST, GEO, FAST]),
    st.sets(st.sampled_from(Coder)),
    st.integers(1, 999),
)
def test_any_body_arrives_exact_and_no_larger(data, bases, rate, coders, step):
    round_trip(data, bases, rate, coders, step)


@settings(deadline=None, derandomize=True)
@given(BODIES, BODIES, st.integers(1, 9))
def test_copies_survive_any_split(data, reference, step):
    script, decoder = copies.encode(data, reference), copies.Decoder(reference)
    parts = [part for i in range(0, len(script), step) for part in decoder.feed(script[i : i + step])]
    assert b"".join(parts) == data


def test_a_slow_link_buys_a_stronger_coder():
    slow, fast = round_trip(page(1), [page(2)]), round_trip(page(1), [page(2)], FAST)
    assert (slow.coder, fast.coder) == (Coder.PPMD, Coder.ZSTD)
    assert len(slow.payload) < 0.8 * len(fast.payload)


def test_brotli_serves_a_first_page_when_an_end_lacks_ppmd():
    assert round_trip(primed.PRESETS[0], coders=ALL - {Coder.PPMD}).coder is Coder.BROTLI


@pytest.mark.parametrize("rate", [SLOWEST, GEO, FAST])
def test_an_edit_costs_about_its_own_size_and_names_one_base(rate):
    old = page(1)
    coded = round_trip(old[:5000] + b"a new sentence" + old[5000:], [old, page(2), page(3)], rate)
    assert len(coded.payload) < 60
    assert coded.bases == (0,)


def test_the_best_base_goes_last():
    assert round_trip(page(1) + page(2), [page(1), page(2)]).bases == (1, 0)


def test_an_event_is_coded_against_the_one_before():
    event = b'data: {"id": %d, "symbol": "ABC", "status": "open", "venue": "north"}\n\n'
    assert len(round_trip(event % 2, [event % 1]).payload) < 25


@pytest.mark.parametrize("rate", [GEO, FAST])
def test_noise_goes_raw_unless_a_base_holds_it(rate):
    noise, other = (random.Random(seed).randbytes(MAX_SEGMENT_BYTES) for seed in (1, 2))
    assert round_trip(noise, [other], rate).coder is Coder.RAW
    assert len(round_trip(noise[1000:], [noise], rate).payload) < len(noise) / 100


def test_a_body_that_overfills_the_model_arrives_exact():
    data = random.Random(1).randbytes(40_000).hex().encode() * 16
    assert ppmd.Decoder().feed(ppmd.encode(data, ppmd.MAX_ORDER)) == data


def test_a_page_is_decoded_as_it_arrives():
    data, base = page(1), page(2)
    coded = round_trip(data, [base])
    early = Decoder(coded.coder, [base], len(data)).feed(coded.payload[: len(coded.payload) // 2], last=False)
    assert data.startswith(early)
    assert len(early) > 0.4 * len(data)


@pytest.mark.parametrize("coder", Coder)
def test_a_payload_can_arrive_a_byte_at_a_time(coder):
    data, base, payload = sample(coder)
    assert decode(coder, payload, [base], len(data), step=1) == data


@pytest.mark.parametrize("coder", Coder)
def test_a_cut_payload_or_a_wrong_size_is_refused(coder):
    data, base, payload = sample(coder)
    for cut, size in [(0, len(data)), (len(payload) // 2, len(data)), (None, 9), (None, len(data) + 1)]:
        with pytest.raises(ValueError, match="damaged payload"):
            decode(coder, payload[:cut], [base], size)


@pytest.mark.parametrize("coder", ALL - {Coder.RAW})
def test_damage_gives_an_error_or_the_stated_size(coder):
    data, base, payload = sample(coder)
    rng, refused = random.Random(1), 0
    for at in [*range(10), *rng.sample(range(len(payload)), 40)]:
        damaged = payload[:at] + rng.randbytes(3) + payload[at + 3 :]
        try:
            assert len(decode(coder, damaged, [base], len(data), step=200)) == len(data)
        except ValueError:
            refused += 1
    assert refused > 10


@pytest.mark.parametrize("coder", [Coder.ZSTD, Coder.BROTLI, Coder.PPMD])
def test_a_payload_that_swells_is_refused_in_bounded_memory(coder):
    base = bytes(1 << 20)
    again = b"\xff" + varints.pack(2 * len(base) - 1, len(base))
    payload = {
        Coder.ZSTD: lambda: zstd.encode(base * 100, [], 1),
        Coder.BROTLI: lambda: brotli.compress(base * 100, quality=1),
        Coder.PPMD: lambda: b"\0" + ppmd.encode(b"\xff" + varints.pack(0, len(base)) + again * 100, 6),
    }[coder]()
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="longer than its stated size"):
            decode(coder, payload, [base], 1000)
        assert tracemalloc.get_traced_memory()[1] < ppmd.MODEL_BYTES + (16 << 20)
    finally:
        tracemalloc.stop()


@pytest.mark.skipif(not Path("/proc/self/task").exists(), reason="counts threads as Linux lists them")
def test_abandoned_decoders_leave_no_threads():
    data, base, payload = sample(Coder.PPMD)
    before = len(list(Path("/proc/self/task").iterdir()))
    for _ in range(50):
        Decoder(Coder.PPMD, [base], len(data)).feed(payload[:100], last=False)
    assert len(list(Path("/proc/self/task").iterdir())) < before + 5


def test_a_segment_over_the_limit_is_refused():
    with pytest.raises(ValueError, match="limit"):
        encode(bytes(MAX_SEGMENT_BYTES + 1), [], bytes_per_s=GEO, coders=ALL)
    with pytest.raises(ValueError, match="limit"):
        Decoder(Coder.RAW, [], MAX_SEGMENT_BYTES + 1)


def test_the_documented_examples_decode():
    manual = (Path(__file__).parents[3] / "docs/coding.md").read_text("utf-8")
    examples = re.findall(r"^\| (\w+) \| `(.*)` \| `([0-9a-f ]+)` \| `(.*)` \|$", manual, re.MULTILINE)
    assert {Coder[name] for name, *_ in examples} == ALL - {Coder.RAW}
    for name, base, payload, body in examples:
        assert decode(Coder[name], bytes.fromhex(payload), [base.encode()], len(body)) == body.encode()


def test_a_sender_with_no_time_to_spare_still_differences_but_only_with_zstd():
    data, base = page(1, 10) + page(2, 10), page(2, 20)
    hurried, thorough = (encode(data, [base], bytes_per_s=11_000, coders=ALL, spare_s=s) for s in (0, 1))
    assert (hurried.coder, hurried.bases, thorough.coder) == (Coder.ZSTD, (0,), Coder.PPMD)
    assert decode(hurried.coder, hurried.payload, [base], len(data)) == data


def test_a_table_whose_figures_have_moved_gets_the_coder_that_suits_it():
    rng = random.Random(1)
    old = [rng.randrange(10 ** rng.randint(2, 8)) for _ in range(4800)]
    new = [each + rng.randrange(each // 200 + 2) * (rng.random() < 0.8) for each in old]
    base, data = ("".join(f'<td class="n">{each:,}</td>' for each in cells).encode() for cells in (old, new))
    assert len(round_trip(data, [base]).payload) <= len(zstd.encode(data, [base], 19))
