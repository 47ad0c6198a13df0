import random

import pytest

from wire_protocol.coding.similarity import SKETCH_BYTES, most_similar, sketch


def text(seed, form=b"<li>%x</li>\n", count=2000):
    rng = random.Random(seed)
    return b"".join(form % rng.getrandbits(32) for _ in range(count))


@pytest.mark.parametrize("form", [b"<li>%x</li>\n", b'{"id":"%x"},', b"f(_%x);"])
def test_an_earlier_version_is_found_among_strangers(form):
    candidates = [sketch(text(seed, form)) for seed in range(50)]
    assert most_similar(sketch(text(99, form, 300) + text(17, form)), candidates)[0] == 17


def test_a_second_base_covers_what_the_first_lacks():
    large, small = text(1), text(2, count=700)
    candidates = [sketch(body) for body in (small, large, large, text(3))]
    assert most_similar(sketch(large + small), candidates, limit=2) == [2, 0]


def test_a_body_like_no_other_still_gets_bases():
    assert sorted(most_similar(sketch(text(1)), [sketch(text(2)), sketch(b"")])) == [0, 1]
    assert most_similar(sketch(text(1)), []) == []


def test_a_sketch_has_one_size():
    assert {len(sketch(body)) for body in (b"", text(1, count=50_000))} == {SKETCH_BYTES}
