"""The terms about time, with whole runs of a watch on a file and a clock that the test sets."""

from datetime import datetime
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from artour_core.jobs.intervals import interval_s
from artour_core.jobs.watch import job
from artour_core.jobs.watch.timing import until_next_s, until_open_s

HOUR_S = 3600


def at(text):
    return datetime.fromisoformat(text).timestamp()


@pytest.mark.parametrize(
    ("text", "seconds"), [("10m", 600), (" 1H 30 min", 5400), ("0.5s", 0.5), ("2 days", 172_800)]
)
def test_intervals_as_people_type_them(text, seconds):
    assert interval_s(text) == seconds


@pytest.mark.parametrize("text", ["", "10", "0s", "-1m", "1 month", "999w"])
def test_what_is_no_interval_is_refused(text):
    with pytest.raises(ValueError):
        interval_s(text)


@given(st.integers().map(str), st.integers(1, 10**6), st.integers(10**9, 2 * 10**9))
def test_checks_keep_their_interval(url, every_s, now):
    first_s = until_next_s(url, every_s, now)
    assert 0 < first_s <= 1.1 * every_s + 0.001
    assert until_next_s(url, every_s, now + first_s) == pytest.approx(every_s, abs=0.001)


def test_hours_cross_midnight_and_follow_summer_time():
    assert until_open_s("22-06", "UTC", at("2027-01-01 03:00Z")) == 0
    assert until_open_s("22-06", "UTC", at("2027-01-01 06:00Z")) == 16 * HOUR_S
    assert until_open_s("08:00-09:00", "Europe/Oslo", at("2027-03-27 09:00+01:00")) == 22 * HOUR_S


@pytest.fixture
def look(agent, tmp_path, monkeypatch):
    """Runs a watch at an hour of one day, on a text."""
    file = tmp_path / "forecast.txt"

    async def look(hour, text, **terms):
        file.write_text(text)
        monkeypatch.setattr(
            job, "time", SimpleNamespace(time=lambda: at("2027-01-01 00:00Z") + hour * HOUR_S)
        )
        return await agent.run(file.as_uri(), **terms)

    return look


async def test_a_notice_waits_for_the_hours_in_which_it_may_be_sent(look):
    terms = {"every": "300d", "notify_hours": "18:00-19:00"}
    await look(1, "calm", **terms)
    assert await look(12, "gale", **terms) == (6 * HOUR_S, None)
    _, news = await look(18, "storm", **terms)
    assert (news.text, len(news.notices)) == ("storm", 1)


async def test_nothing_is_looked_at_outside_the_polling_hours(look):
    terms = {"poll_hours": "06:00-07:00"}
    await look(1, "calm", **terms)
    delay_s, news = await look(2, "gale", **terms)
    assert (delay_s, news) == (pytest.approx(4 * HOUR_S), None)
    assert (await look(6, "gale", **terms))[1].text == "gale"


async def test_a_spurious_change_posts_nothing_and_a_real_one_is_still_seen(look):
    terms = {"actions": [{"do": "recheck", "after": "1h"}, {"do": "notify"}]}
    looks = [
        await look(hour, text, **terms) for hour, text in enumerate(["calm", "oops", "calm", "gale", "gale"])
    ]
    assert [news and news.text for _, news in looks] == ["calm", None, None, None, "gale"]


async def test_a_wait_that_began_while_the_clock_ran_ahead_is_no_longer_for_that(look):
    terms = {"actions": [{"do": "recheck", "after": "1h"}, {"do": "notify"}]}
    await look(0, "calm", **terms)
    await look(365 * 24, "gale", **terms)
    await look(1, "gale", **terms)
    assert (await look(2, "gale", **terms))[1].text == "gale"
