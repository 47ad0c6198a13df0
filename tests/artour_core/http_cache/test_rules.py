from email.utils import formatdate

import pytest
from hypothesis import given
from hypothesis import strategies as st

from artour_core.http_cache import rules
from wire_protocol.http import Headers

NOW = 1_800_000_000
WORDS = [
    "max-age=60",
    "max-age=x",
    "s-maxage=600",
    "public",
    "private",
    "immutable",
    "max-stale",
    'a="b, c"',
    "=",
]
CONTROLS = st.lists(st.sampled_from(WORDS)).map(", ".join)


def fields(**values):
    return Headers((name.replace("_", "-"), value) for name, value in values.items())


def date(offset_s):
    return formatdate(NOW + offset_s, usegmt=True)


@pytest.mark.parametrize(
    ("response", "private_s", "shared_s"),
    [
        (fields(cache_control="Max-Age=60, s-maxage=5", expires=date(999)), 60, 5),
        (fields(cache_control="max-age=0000000000003600"), 3600, 3600),
        (fields(cache_control='note="max-age=60"'), 0, 0),
        (fields(cache_control="max-age=-1", last_modified=date(-1000)), 0, 0),
        (fields(cache_control="max-age=60", vary="*"), 0, 0),
        (fields(date=date(-10), expires=date(20)), 30, 30),
        (fields(expires="0", last_modified=date(-1000)), 0, 0),
        (fields(last_modified=date(-1000)), 100, 100),
    ],
)
def test_lifetimes(response, private_s, shared_s):
    assert [rules.lifetime_s(200, response, NOW, shared=shared) for shared in (False, True)] == [
        private_s,
        shared_s,
    ]


@given(CONTROLS, CONTROLS, st.sampled_from(["no-cache", "NO-STORE"]), st.integers(0, 100))
def test_nothing_lets_a_no_cache_or_no_store_response_be_reused(asked, control, word, age_s):
    response = fields(cache_control=f"{control}, {word}")
    assert not rules.may_reuse(
        fields(cache_control=asked), response, age_s, rules.lifetime_s(200, response, NOW)
    )


@given(CONTROLS, CONTROLS, st.integers(0, 100), st.integers(0, 100))
def test_what_is_too_old_never_becomes_reusable(asked, control, age_s, later_s):
    request, response = fields(cache_control=asked), fields(cache_control=control)
    assert rules.may_reuse(request, response, age_s, 50) >= rules.may_reuse(
        request, response, age_s + later_s, 50
    )


def test_age_counts_earlier_caches_and_distrusts_a_clock_that_was_set_back():
    assert rules.age_s(fields(age="30", date=date(0)), NOW, NOW + 5) == 35
    assert rules.age_s(fields(), NOW, NOW - 60) > 86400


@given(st.integers(0, 30), st.integers(0, 30), st.integers(1, 20))
def test_a_range_is_the_slice_that_it_names(first, more, size):
    data = bytes(range(size))
    for text, expected in (
        (f"{first}-{first + more}", data[first:][: more + 1]),
        (f"-{more + 1}", data[-more - 1 :]),
    ):
        assert bytes(rules.wanted_range(fields(range=f"bytes={text}"), fields(), size)) == expected
    assert rules.wanted_range(fields(range="bytes=0-1", if_range='"old"'), fields(etag='"new"'), size) is None


def test_variants_differ_by_what_vary_names_and_by_nothing_else():
    def variant(**request):
        return rules.variant_of(fields(**request), fields(vary="Cookie, Accept-Encoding"))

    assert variant(cookie="a=1; b=2") == variant(cookie="b=2; a=1", accept_encoding="br", accept="*/*")
    assert len({variant(cookie="a=1"), variant(cookie="a=2"), variant(cookie=""), variant()}) == 4
