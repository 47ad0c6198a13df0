"""Chromium is the oracle: through artour it must show what it shows alone, and sites must be asked the same.

It is shown over 200 generated replies, certificates and pages.
`ARTOUR_DIFFERENTIAL_SEED` chooses other mixtures.
"""

from pathlib import Path

import pytest

from tests.differential.replies import CUT_SHORT

pytestmark = pytest.mark.long

MANUAL = (Path(__file__).parents[2] / "docs/sites.md").read_text()
DIFFERENCES = {
    ("chunks with bare LF", "script"): "Chunks whose sizes end in a bare LF",
    ("chunks with bare LF", "frame"): "Chunks whose sizes end in a bare LF",
    ("no line after the last chunk", "script"): "A script with no blank line after its last chunk",
}
"""The replies that fare otherwise through artour, each with the words that the manual has for it."""


def unlike(variants, alone, paired):
    return {str(each): (a, b) for each, a, b in zip(variants, alone, paired, strict=True) if a != b}


def assert_alike(variants, alone, paired, but=()):
    found = unlike(variants, alone, paired).items()
    lines = [f"{name}\n  alone:  {a}\n  paired: {b}" for name, (a, b) in found if name not in but]
    if lines:
        pytest.fail("\n".join(lines), pytrace=False)


def test_the_variants_are_many_and_of_both_outcomes(seen):
    assert sum(map(len, (seen.web.replies, seen.web.handshakes, seen.web.pages))) >= 200
    for shown in seen.direct.replies, seen.direct.handshakes:
        assert 10 <= shown.count(None) <= len(shown) - 10
    assert sum(map(len, seen.web.asked_for_pages("DIRECT"))) > 3 * len(seen.web.pages)


def test_the_same_replies_are_shown_but_for_those_in_the_manual(seen):
    differing = unlike(seen.web.replies, seen.direct.replies, seen.live.replies)
    known = {str(each) for each in seen.web.replies if (each.framing, each.use) in DIFFERENCES}
    assert_alike(seen.web.replies, seen.direct.replies, seen.live.replies, but=known)
    assert differing.keys() == known
    assert [words for words in DIFFERENCES.values() if words not in MANUAL] == []


def test_offline_each_whole_reply_is_shown_again_and_none_that_was_cut_short(seen):
    whole = [
        None if each.traits & CUT_SHORT else shown
        for each, shown in zip(seen.web.replies, seen.live.replies, strict=True)
    ]
    assert_alike(seen.web.replies, whole, seen.offline.replies)


def test_sites_get_the_same_fields_in_the_same_order_and_spelling(seen):
    assert_alike(seen.web.replies, *map(seen.web.asked_for_replies, ("DIRECT", "LIVE")))


def test_the_same_handshakes_succeed(seen):
    for way in seen.live, seen.offline:
        assert_alike(seen.web.handshakes, seen.direct.handshakes, way.handshakes)


def test_pages_look_the_same_live_and_after_they_were_queued(seen):
    assert {entry["state"] for entry in seen.entries} == {"done"}
    for way in seen.live, seen.offline:
        assert_alike(seen.web.pages, seen.direct.pages, way.pages)


@pytest.mark.parametrize("visit", ["LIVE", "QUEUED"])
def test_pushes_and_queued_pages_ask_for_what_the_page_would_as_it_would(seen, visit):
    pairs = list(zip(*map(seen.web.asked_for_pages, ("DIRECT", visit)), strict=True))
    assert_alike(seen.web.pages, [a - b for a, b in pairs], [b - a for a, b in pairs])
