"""What the laptop hears while a warning stands."""

from artour_core.jobs.watch.passed import MAX_VERSIONS

WIND = {"when": ["above 30 kn"]}


async def after_an_absence(agent, texts, **terms):
    await agent.news_of(texts[0], **terms)
    return [await agent.news_of(text, is_collected=False, **terms) for text in texts[1:]][-1]


async def test_a_figure_past_its_limit_is_kept_current_with_one_notice_and_its_peak_crosses_once(agent):
    news = [await agent.news_of(f"{wind} kn", **WIND) for wind in (10, 35, 70, 50, 12)]
    assert [each.text for each in news] == ["10 kn", "35 kn", "70 kn", "50 kn", "12 kn"]
    assert len(news[-1].notices) == 1
    assert [[each.said for each in one.passed] for one in news] == [[], [], [], [("70 kn",)], []]
    assert await agent.news_of("14 kn", **WIND) is None


async def test_the_worst_of_a_long_absence_outlasts_the_crossings_after_it(agent):
    winds = [10, 35, 60, *[12, 32, 33] * MAX_VERSIONS, 12]
    news = await after_an_absence(agent, [f"{wind} kn" for wind in winds], **WIND)
    assert ("60 kn",) in [each.said for each in news.passed] and len(news.passed) <= MAX_VERSIONS


async def test_what_stood_under_a_warnings_heading_is_not_lost(agent):
    texts = "Calm", "Gale warning<p>Sole 8", "Gale warning<p>Sole 11", "Calm"
    news = await after_an_absence(agent, texts, when=["appears gale"])
    assert [each.said[-1] for each in news.passed] == ["Sole 8", "Sole 11"] and len(news.notices) == 1


async def test_a_warning_that_is_not_told_yet_does_not_reach_the_laptop(agent):
    terms = {**WIND, "actions": [{"do": "recheck", "after": "1h"}, {"do": "notify"}]}
    news = [await agent.news_of(f"{wind} kn", **terms) for wind in (10, 35, 70, 12)]
    assert news[1:] == [None] * 3
