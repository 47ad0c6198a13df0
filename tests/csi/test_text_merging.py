import pytest
from hypothesis import given
from hypothesis import strategies as st

from csi.text_merging import CLASH_MARK, merge

LINES = st.lists(st.sampled_from(["a b", "b", "c d e", "", "潮"]), max_size=8).map("\n".join)


@pytest.mark.parametrize(
    ("base", "mine", "theirs", "merged"),
    [
        ("a\nb\nc", "A\nb\nc", "a\nb\nC\n", "A\nb\nC"),
        ("a\nb", "A\nb", "a\nB", "A\nB"),
        ("a\nb\nc", "a\nc", "a\nb\nc\nd", "a\nc\nd"),
        ("Wind 4, sea calm.", "Wind 6, sea calm.", "Wind 4, sea rough.", "Wind 6, sea rough."),
        ("a\nb", "a\nX\nb\nY", "a\nX\nb", "a\nX\nb\nY"),
    ],
)
def test_changes_to_different_places_are_both_kept(base, mine, theirs, merged):
    assert merge(base, mine, theirs) == merged


@pytest.mark.parametrize(
    ("base", "mine", "theirs"),
    [("depth 10.5\n", "depth 11.5\n", "depth 10.7\n"), ("", "one\n", "two\n"), ("old\n", "", "older\n")],
)
def test_a_real_clash_is_marked_with_both_versions(base, mine, theirs):
    merged = merge(*(f"top\n{each}end" for each in (base, mine, theirs)))
    assert merged == f"top\n<<<<<<< yours\n{mine}=======\n{theirs}>>>>>>> on the site\nend"


@given(LINES, LINES)
def test_a_change_by_one_side_or_the_same_by_both_is_taken_as_it_is(base, other):
    results = {
        merge(*each).rstrip("\n") for each in [(base, other, base), (base, base, other), (base, other, other)]
    }
    assert results == {other.rstrip("\n")}


@given(LINES, st.integers(0, 8), st.integers(0, 8))
def test_no_added_line_is_lost(base, one, other):
    lines = base.split("\n")
    mine, theirs = (
        "\n".join([*lines[:at], word, *lines[at:]]) for at, word in [(one, "MINE"), (other, "THEIRS")]
    )
    merged = merge(base, mine, theirs)
    assert (merged.count("MINE"), merged.count("THEIRS")) == (1, 1)
    assert CLASH_MARK.search(merged) or len(merged.split()) == len(base.split()) + 2
