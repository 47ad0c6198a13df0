import random

import pytest

from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, body_of, read_body
from wire_protocol.messages import REF_BYTES, name_of
from wire_protocol.transfer import Base, BodyWriter, receive_body

OLD = random.Random(1).randbytes(50_000)
BASE = Base(name_of(OLD)[:REF_BYTES], OLD)
NEW = OLD[:100] + random.Random(2).randbytes(9000) + OLD[100:]


class Holding:
    """A receiver's store, which gives these bytes for any name."""

    def __init__(self, data):
        self._data = data

    def find(self, ref):
        return self._data

    async def open(self, name):
        return self._data and body_of(self._data)


def read(stream, held):
    return read_body(receive_body(stream, Holding(held)), 10**8)


async def test_a_body_costs_what_its_base_lacks(pair):
    near, far = pair.open()
    assert (await pair.settle(read(near, OLD), BodyWriter(far, [BASE]).write_all(body_of(NEW))))[0] == NEW
    assert pair.carried_bytes < 9300 and not pair.recalls


@pytest.mark.parametrize("seed", range(12))
async def test_a_missing_or_damaged_base_costs_a_recall_and_never_a_wrong_body(pair, seed):
    pick, (near, far) = random.Random(seed), pair.open()
    pair.server.pace.bytes_per_s = 10_000
    at = pick.randrange(200, len(OLD))
    held = [None, OLD[:at], OLD[:at] + bytes([OLD[at] ^ 1]) + OLD[at + 1 :]][seed % 3]
    cuts = [pick.choice([None, pick.randrange(2000)]) for _ in range(2000)]
    writing = BodyWriter(far, [BASE]).write_all(body_of(NEW))
    assert (await pair.settle(read(near, held), writing, cuts=cuts))[0] == NEW
    assert len(pair.recalls) == 1


@pytest.mark.parametrize(("held", "recalls"), [(OLD, 0), (None, 1)], ids=["held", "lost"])
async def test_an_unchanged_body_costs_its_name_if_it_is_still_held(pair, held, recalls):
    near, far = pair.open()
    BodyWriter(far).write_name(name_of(OLD), lambda: body_of(OLD), len(OLD))
    assert await pair.settle(read(near, held)) == [OLD]
    assert len(pair.recalls) == recalls and (pair.carried_bytes < 100) == bool(held)


async def test_a_recall_is_spent_for_the_same_site_and_person(pair):
    (near, far), sizes_read = pair.open(), []
    near.party, near.on_data_read = "cook", sizes_read.append
    BodyWriter(far).write_name(name_of(OLD), lambda: body_of(OLD), len(OLD))
    await pair.settle(read(near, None))
    assert pair.spent["site.test", "cook"] > len(OLD) and sum(sizes_read) >= len(OLD)


async def test_a_source_that_fails_is_a_failure_at_the_receiver(pair):
    async def failing():
        yield b"the start"
        raise FetchError(FailureKind.HTTP_RESPONSE_INCOMPLETE, "It ended early.")

    near, far = pair.open()
    with pytest.raises(FetchError):
        await BodyWriter(far).write_all(failing())
    with pytest.raises(FetchError, match="ended early"):
        await pair.settle(read(near, None))
