import datetime
import itertools
import random

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from artour_core.jobs.view.conditions import Facts, content_distance, network_distance
from artour_core.jobs.view.earth import km_distance
from artour_core.jobs.view.files import read_view_file
from artour_core.jobs.view.scope import Scope, checked, region_of

URLS = [f"https://{host}/{path}" for host in ("a.test", "x.a.test", "b.test") for path in ("", "d/", "d/e")]
ADDRESSES = ["10.0.0.1", "10.0.0.2", "10.0.1.1", "10.1.0.1", "11.0.0.1", "2001:db8::1"]
PLACES = [(0, 0), (0, 1), (1, 1), (0, 179.5), (0, -179.5)]
WORDS = [("a", "b"), ("a", "b", "c"), ("b", "c"), ("d",)]
LANGUAGES = ["pt", "pt-br", "en"]
DAYS = [datetime.date(year, 1, 1) for year in (1971, 1972, 1973)]


def some(values):
    return st.lists(st.sampled_from(values), min_size=1, max_size=2).map(tuple)


def scopes(**parts):
    return st.builds(Scope, **{key: st.sampled_from(each) for key, each in parts.items()})


SIMPLE = st.one_of(
    scopes(around=URLS[:2], links=[0, 1, 2]),
    scopes(address=ADDRESSES, network=[0, 1, 2, 4]),
    scopes(place=PLACES, km=[0, 112, 160, 300]),
    scopes(words=WORDS, content=[0, 34, 70, 100]),
    scopes(after=DAYS),
    scopes(before=DAYS),
    st.builds(Scope, hosts=some(["a.test", "x.a.test", "b.test"])),
    st.builds(Scope, under=some(URLS)),
    st.builds(Scope, languages=some(LANGUAGES)),
    st.builds(Scope, types=some(["html", "pdf"])),
)
SCOPES = st.recursive(
    SIMPLE,
    lambda inner: (
        st.builds(Scope, any=st.tuples(inner, inner)) | st.builds(Scope, all=st.tuples(inner, inner))
    ),
    max_leaves=4,
)


def web(seed):
    """Pages with every address, and how many links each is from the reference pages."""
    pick = random.Random(seed)
    hops = {start: {url: pick.randint(1, 3) for url in URLS} | {start: 0} for start in URLS[:2]}
    facts = ADDRESSES, PLACES, ["html", "pdf"], LANGUAGES, [1e7, 4e7, 7e7, 1e8], WORDS
    return [Facts(url, *map(pick.choice, facts)) for url in URLS * 30], hops


def is_in(scope, page, hops):
    """The definition, read straight off the scope."""
    host = page.url.split("/")[2]
    day = datetime.datetime.fromtimestamp(page.dated_at, datetime.UTC).date()
    return all(
        [
            scope.links is None or hops[scope.around][page.url] <= scope.links,
            scope.network is None or network_distance(scope.address, page.address) <= scope.network,
            scope.km is None or km_distance(scope.place, page.place) <= scope.km,
            scope.content is None or content_distance(scope.words, page.words) <= scope.content,
            not scope.hosts or any(host == each or host.endswith(f".{each}") for each in scope.hosts),
            not scope.under or page.url.startswith(scope.under),
            not scope.languages or {page.language, page.language[:2]} & {*scope.languages},
            not scope.types or page.type in scope.types,
            not scope.after or day >= scope.after,
            not scope.before or day < scope.before,
            not scope.any or any(is_in(each, page, hops) for each in scope.any),
            *(is_in(each, page, hops) for each in scope.all),
        ]
    )


@settings(max_examples=100)
@given(SCOPES, SCOPES, st.integers(0, 9))
def test_membership_follows_the_definition_and_inclusion_is_never_wrong(one, other, seed):
    pages, hops = web(seed)
    members = [{at for at, page in enumerate(pages) if is_in(scope, page, hops)} for scope in (one, other)]
    assert {at for at, page in enumerate(pages) if region_of(one).has(page, hops)} == members[0]
    assert region_of(one).includes(region_of(other)) in (None, members[0] >= members[1])
    assert region_of(one).may_meet(region_of(other)) or not members[0] & members[1]
    assert region_of(Scope(any=(one, other))).includes(region_of(one))
    assert region_of(one).includes(region_of(Scope(all=(one, other))))


def test_every_pair_of_neighbourhoods_is_judged_soundly():
    pages, _ = web(0)
    balls = [
        *(Scope(address=each, network=r) for each in ADDRESSES for r in range(5)),
        *(Scope(place=each, km=r) for each in PLACES for r in (0, 112, 160, 300)),
        *(Scope(words=each, content=r) for each in WORDS for r in (0, 34, 70, 100)),
    ]
    members = {ball: {page for page in pages if is_in(ball, page, {})} for ball in balls}
    for one, other in itertools.product(balls, repeat=2):
        assert not region_of(one).includes(region_of(other)) or members[one] >= members[other]
        assert region_of(one).may_meet(region_of(other)) or not members[one] & members[other]


@pytest.mark.parametrize(
    ("outer", "inner", "answer"),
    [
        ({"around": "a.test", "links": 3}, {"around": "a.test", "links": 2, "languages": ["pt"]}, True),
        ({"around": "a.test", "links": 2}, {"around": "a.test", "links": 3}, None),
        ({"hosts": ["b.test"]}, {"around": "a.test", "links": 3}, False),
        ({"any": [{"hosts": ["a.test"]}, {"hosts": ["b.test"]}]}, {"hosts": ["B.test", "x.a.test"]}, True),
        ({"hosts": ["a.test"]}, {"under": ["a.test/d/"]}, True),
        ({"place": [0, 0], "km": 300}, {"place": [0, 1], "km": 100}, True),
        ({"place": [0, 0], "km": 200}, {"place": [0, 1], "km": 100}, None),
        ({"address": "10.0.0.1", "network": 2}, {"address": "10.0.9.9", "network": 2}, True),
    ],
)
def test_inclusion_tells_where_it_can(outer, inner, answer):
    regions = [region_of(checked(msgspec.convert(each, Scope))) for each in (outer, inner)]
    assert regions[0].includes(regions[1]) is answer


def test_a_centre_of_words_is_spelled_as_the_words_of_pages_are():
    assert checked(Scope(words=("Harbour", "Nouméa"), content=0)).words == ("harbour", "noumea")


def test_distances_are_the_known_ones():
    assert km_distance((51.5074, -0.1278), (48.8566, 2.3522)) == pytest.approx(344, abs=1)
    assert [network_distance(ADDRESSES[0], each) for each in ADDRESSES] == [0, 1, 2, 3, 4, 4]
    assert content_distance(("a", "b", "c"), ("b", "c", "d")) == 50


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "sets no condition"),
        ("links = 2", "`around` must name"),
        ('around = "a.test"', "needs a distance"),
        ('around = "ftp://a.test"\nlinks = 1', "not a Web address"),
        ('around = "a.test"\nlinks = -1', "`links`"),
        ('around = "a.test"\ndepth = 1', "No key is named `depth`. The keys are around, links"),
        ("[[any]]\nplace = [91, 0]\nkm = 5", r"any\[0\].place"),
        ('address = "10.0.0"\nnetwork = 1', "10.0.0"),
        ('languages = "Portuguese"', "language's tag"),
        ('hosts = ["a b"]', "not a host"),
        ('hosts = "a.test"\nunder = "b.test/d/"', "rule each other out"),
        ("after = 2026-02-01\nbefore = 2026-01-01", "No day"),
        ('hosts = "a.test/docs/"', "use `under`"),
        ('hosts = "a.test"\n[[any]]', "is empty"),
        ('words = ["a", "the"]\ncontent = 5', "no word that counts"),
        ('hosts = "a.test"\nafter = 2026', "`after` must be a day, like"),
        ("links = 1\naround = “a.test”", "line 2.*around = “a.test”.*plain quotes"),
        ("hosts = [", "end of document"),
        (f"[[any]]\nhosts = {[f'{n}.test' for n in range(99)]}\n" * 2, "alternatives"),
    ],
    ids=lambda value: value[:20],
)
def test_a_faulty_view_is_refused_with_its_cause(tmp_path, text, cause):
    (file := tmp_path / "view.toml").write_text(text)
    with pytest.raises(ValueError, match=cause):
        read_view_file(file)


@pytest.mark.parametrize(
    ("encoding", "line_end"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("utf-8", "\r")]
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path, encoding, line_end):
    text = 'hosts = " WWW.Café.test"\n\nlanguages = ["PT_br"]\nafter = 2026-01-02\n'
    (file := tmp_path / "view.toml").write_bytes(text.replace("\n", line_end).encode(encoding))
    wanted = Scope(hosts=("www.xn--caf-dma.test",), languages=("pt-br",), after=datetime.date(2026, 1, 2))
    assert read_view_file(file) == (wanted, ())
