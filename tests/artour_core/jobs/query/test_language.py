from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from artour_core.jobs.query.language import plan_of, simple_query
from artour_core.jobs.query.patterns import Pattern, plain
from artour_core.jobs.query.syntax import QueryError

HEAD = 'SELECT { "a" }\nSTART http://a.test/\nWHERE\n'
CLEAN = HEAD + 'DEFINE Next AS LINK("next");\nDOC_OF(START) Next·(L|G)*2 DOC_OF("a");\n'


@pytest.mark.parametrize(
    "typed",
    [
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.lower(),
        CLEAN.replace("·", "."),
        CLEAN.replace("·", " ").replace(" ", "\u00a0"),
        CLEAN.replace('"a"', "“A”").replace('"next"', "'next'"),
        CLEAN.replace("\n", " -- why\n\n# more\n").replace('DOC_OF("a");', 'DOC_OF("a")'),
        CLEAN.replace("http://a.test/", '"HTTP://A.test:80"'),
        "\n".join(f"{number}.  {line}" for number, line in enumerate(CLEAN.splitlines(), 8)),
    ],
)
def test_a_query_means_the_same_however_it_is_typed(typed):
    assert plan_of(typed) == plan_of(CLEAN)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("", "line 1, column 1: expected SELECT, but found the end"),
        ('SELECT {"a"}\nSTART a.test\nWHERE', "line 2, column 7: 'a.test' is not a Web address"),
        (
            'SELECT {"a"}\nSTART\nWHERE',
            "line 3, column 1: expected an address or words in quotes, but found 'WHERE'",
        ),
        (HEAD, "line 2, column 7: nothing leads on from here"),
        (HEAD + 'DOC_OF(START) L* DOC_OF("a")', "line 4, column 18: expected the most times to repeat it"),
        (HEAD + 'DOC_OF(START) L*101 DOC_OF("a")', "line 4, column 17: a step can be repeated at most 100"),
        (HEAD + 'DOC_OF(START) (L*99)*99 DOC_OF("a")', "line 4, column 16: the paths come to over 500 steps"),
        (HEAD + 'DOC_OF(START) (((((L*0)*99)*99)*99)*99)*99 DOC_OF("a")', "the paths come to over 500 steps"),
        (HEAD + 'DOC_OF(START) Next DOC_OF("a")', "line 4, column 15: Next is not defined"),
        (HEAD + 'DOC_OF(START) L DOC_OF("a)', "line 4, column 24: this quotation mark is never closed"),
        (HEAD + 'DOC_OF(START) L DOC_OF("a"', "line 4, column 27: expected ')' or ',', but found the end"),
        (HEAD + 'DOC_OF(START) L DOC_OF("")', "line 4, column 24: there is nothing in these quotes"),
        (HEAD + 'DOC_OF("b") L DOC_OF("a")', 'line 4, column 8: no path from START ends at "b"'),
        (HEAD + "DOC_OF(START) L DOC_OF(START)", "line 4, column 24: a path begins at START"),
        (HEAD + 'DEFINE G AS LINK("g")', "line 4, column 8: G has a meaning already"),
        (
            HEAD + 'DEFINE K AS KEYWORD("k"); DOC_OF(START) K DOC_OF(K)',
            "K is a KEYWORD, and a LINK is needed",
        ),
        (HEAD + "DOC_OF(START) " + "(" * 5000, "line 4, column 35: brackets are nested more than 20 deep"),
        (" " * 20_001, "over the limit of 20,000 characters"),
    ],
)
def test_a_fault_is_named_with_its_place(text, message):
    with pytest.raises(QueryError) as raised:
        plan_of(text)
    assert message in str(raised.value)


@given(st.integers(0, len(CLEAN)), st.integers(0, 12), st.text('()"*|;L9 \n', max_size=3))
def test_a_damaged_query_gives_a_plan_or_a_query_error(at, size, inserted):
    with suppress(QueryError):
        assert plan_of(CLEAN[:at] + inserted + CLEAN[at + size :]).searches


@given(st.text(max_size=30))
def test_words_in_the_simple_form_stay_words(words):
    plan = plan_of(simple_query(f"x {words}", "http://a.test/a,b;c", 1, leaves_host=False))
    assert plan.starts == ["http://a.test/a,b;c"] and len(plan.moves) == len(plan.searches) == 1


@pytest.mark.parametrize(
    ("pattern", "label", "matches"),
    [
        ("tide", "The TIDE, today", True),
        ("tide", "Tides and riptide", False),
        ("tide*", "Tides", True),
        ("*tide", "riptide", True),
        ("high*noon", "High water at noon", True),
        ("c++", "C or C++.", True),
        ("os.path", "osxpath", False),
        ("İzmir", "İzmir", True),
        ("cafe strasse", "Café Straße", True),
        ("it's", "It’s", True),
        ("tide", "ti\u00adde", True),
        ("東京", "大きな東京の港", True),
        ("python", "Pythonを使う", True),
        ("कम", "कमी", False),
        ("*a" * 50 + "*b", "a" * 5000, False),
    ],
)
def test_patterns_match_whole_words_and_stars_anything(pattern, label, matches):
    assert Pattern.of(pattern).matches(plain(label)) is matches
