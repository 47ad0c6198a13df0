from hypothesis import given
from hypothesis import strategies as st

from csi.difference import difference

TEXTS = st.lists(st.sampled_from(["wind", "west", "4.5", "東京", " ", "\n"]), max_size=30).map("".join)


def test_whole_words_are_marked_and_distant_changes_are_apart():
    middle = "\n".join(f"Line {number} stays as it is." for number in range(40))
    passages = difference(f"Wind westerly 4.5\n{middle}\n東京は晴", f"Wind easterly 4.5\n{middle}\n東京は雨")
    assert [[run for run in passage if run[0]] for passage in passages] == [
        [(-1, "westerly"), (1, "easterly")],
        [(-1, "晴"), (1, "雨")],
    ]
    assert "Line 20" not in str(passages)


@given(TEXTS, TEXTS)
def test_what_is_marked_accounts_for_the_whole_change(old, new):
    runs = [run for passage in difference(old, new) for run in passage]
    assert bool(runs) == (old != new)
    assert sum(kind * len(text) for kind, text in runs) == len(new) - len(old)
