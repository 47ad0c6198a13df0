import asyncio
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from artour_core.hypertext.text import Readable
from artour_core.search.entries import Entry
from artour_core.search.index import TextIndex
from artour_core.search.question import question_in
from artour_core.search.ranking import ranked
from artour_core.search.snippets import marked, snippet_of

JUNE_2026 = 1_781_000_000


def entry(
    name, text, title="", host="a.test", language="en", text_type="html", dated_at=JUNE_2026, headings=""
):
    return Entry.of(f"https://{host}/{name}", Readable(title, text, language, headings), text_type, dated_at)


@pytest.fixture
async def index(tmp_path):
    made = await TextIndex.open(tmp_path / "index.db")
    yield made
    await made.db.close()


async def found(index, text):
    return [each.url.rpartition("/")[2] for _, each in ranked([await index.find(question_in(text), 10)])]


@pytest.mark.parametrize(
    ("written", "typed", "near_miss"),
    [
        ("Un CAFÉ à Nouméa", "cafe noumea", "caf"),
        ("a cafe\u0301 nearby", "Café", "caf"),
        ("Große Straße in Tromsø", "STRASSE tromso", "strase"),
        ("ΟΔΌΣ Ёлка İstanbul", "οδος елка istanbul", "οδο"),
        ("明日の東京は晴れ", "東京", "京東"),
        ("我们在北京大学读书", "北京 大学", "北大"),
        ("虚拟主机的配置", "虚拟主机配置", '"虚拟主机配置"'),
        ("ホストをSSLで設定する", "ホスト設定 ssl設定", "ホスト設計"),
        ("Foreign Keys, one policy", '"foreign key" policies', "police"),
        ("Caches of cookies in boxes", "box cookie cache", "cook"),
        ("news of https", "https news", "new"),
        ("written in C++11 or C#", "c++ C#", "c"),
        ("ｶﾞｲﾄﾞとＡＰＩ", "ガイド api", "カイト"),
        ("서울에서 만나요", "서울", "서우"),
        ("हिन्दी किताब", "किताब", "कि"),
        ("call os.path.join on the ﬁle", "path.join file", "join.path"),
        ("the spring\ntide is high", '"spring tide" “is high”', '"tide spring"'),
    ],
)
async def test_words_match_however_they_are_written(index, written, typed, near_miss):
    await index.change([entry("page", f"{'Straße filler. ' * 300}{written} and more")], [])
    assert await found(index, typed) == ["page"]
    assert await found(index, near_miss) == []
    question = question_in(typed)
    [hit] = await index.describe(["https://a.test/page"], question)
    assert any(is_found for _, is_found in marked(hit.snippet, question.phrases[-1:]))


async def test_titles_and_short_pages_rank_first_and_copies_are_listed_once(index):
    pages = [
        entry("long", "anchor " + "rope " * 500),
        entry("short", "anchor rope"),
        entry("short?utm=1", "anchor rope"),
        entry("titled", "chain " * 50, title="Anchor"),
        entry("other", "sail"),
    ]
    await index.change(pages, [])
    assert await found(index, "anchor") == ["titled", "short", "long"]


async def test_words_rank_higher_side_by_side_and_in_a_heading(index):
    pages = [
        entry("a", "tide rope spring"),
        entry("beside", "rope spring tide"),
        entry("heading", "sail spring tide", headings="spring tide"),
    ]
    await index.change(pages, [])
    assert await found(index, "spring tide") == ["heading", "beside", "a"]


def test_a_pdf_with_no_title_goes_by_its_first_line():
    assert entry("book.pdf", "Pilot book\nTides", text_type="pdf").title == "Pilot book"


async def test_filters_narrow_by_site_language_type_and_date(index):
    pages = [
        entry("sub", "tide 1", host="www.b.test"),
        entry("lookalike", "tide 2", host="notb.test", language="pt-br"),
        entry("old", "tide 3", text_type="pdf", dated_at=0),
    ]
    await index.change(pages, [])
    for text, wanted in {
        "site:B.test": ["sub"],
        "site:https://www.b.test/x site:a.test": ["old", "sub"],
        "lang:pt": ["lookalike"],
        "type:pdf": ["old"],
        "before:2026": ["old"],
        "after:2026-06 before:2026-06-30 lang:en": ["sub"],
        "after:lunch": [],
    }.items():
        assert sorted(await found(index, f"tide {text}")) == wanted, text


async def test_replaced_and_removed_words_are_not_found_and_leave_the_disk(index, tmp_path):
    await index.change([entry("a", "zyzzyva"), entry("b", "quokka")], [])
    await index.change([entry("a", "walrus")], ["https://a.test/b"])
    assert [await found(index, word) for word in ("zyzzyva", "quokka", "walrus")] == [[], [], ["a"]]
    await index.scrub()
    stored = b"".join(path.read_bytes() for path in tmp_path.iterdir())
    assert b"walrus" in stored and b"uokka" not in stored and b"yzzyva" not in stored


async def test_split_indexes_rank_exactly_as_one_does(tmp_path):
    dice, vocabulary = random.Random(1), [f"w{number}" for number in range(30)]
    halves = [
        [
            entry(f"{half}{n}", " ".join(dice.choices(vocabulary, weights, k=dice.randint(5, size))))
            for n in range(60)
        ]
        for half, size, weights in (("x", 40, range(1, 31)), ("y", 900, range(30, 0, -1)))
    ]
    indexes = [await TextIndex.open(tmp_path / f"{number}.db") for number in range(3)]
    for index, pages in zip(indexes, [*halves, halves[0] + halves[1]], strict=True):
        await index.change(pages, [])
    for _ in range(20):
        question = question_in(" ".join(dice.sample(vocabulary, 2)))
        *parts, whole = [await index.find(question, 20) for index in indexes]
        assert [each for _, each in ranked(parts)] == [each for _, each in ranked([whole])] != []
    for index in indexes:
        await index.db.close()


def test_no_search_text_is_an_error(tmp_path):
    syntax = st.sampled_from(
        [*"\"'*^-+:(){}\\\0\ud800東é#の ", "c++", "AND", "NEAR(", "site:", "after:", "0000", "tide"]
    )
    with asyncio.Runner() as runner:
        index = runner.run(TextIndex.open(tmp_path / "index.db"))
        runner.run(index.change([entry("a", "tide AND 東")], []))

        @given(st.lists(syntax | st.text(max_size=3), max_size=12).map("".join))
        def check(text):
            phrases = question_in(text).phrases
            assert runner.run(found(index, text)) in ([], ["a"])
            assert "".join(piece for piece, _ in marked(text, phrases)) == text
            assert len(snippet_of(text * 50, phrases, 60)) <= 60

        check()
        assert runner.run(found(index, '"tide AND (東' + " tide" * 100_000)) == []
        assert runner.run(found(index, 'tide* AND -"東')) == ["a"]
        runner.run(index.db.close())
