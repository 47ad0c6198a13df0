from artour_core.jobs.crawler import Crawler
from artour_core.jobs.recipe import reading
from artour_core.jobs.recipe.messages import Spec
from artour_core.jobs.recipe.recipe import recipe_of


async def test_a_page_that_trips_a_parser_costs_only_its_own_rows(host, web, monkeypatch):
    async def trip_on_one(harvest, step, url, *rest, timeout_s):
        assert url != "http://a.test/odd"
        return harvest(step, url, *rest)

    monkeypatch.setattr(reading, "isolated", trip_on_one)
    monkeypatch.setattr(reading, "get_ready", lambda function: None)
    web.update({"http://a.test/odd": "<p>Gale", "http://a.test/even": "<p>Calm"})
    recipe = recipe_of(Spec(f'start = {[*web]}\nfields.wind = "p"'))
    run = reading.Reading(recipe, Crawler(await host.fetcher_from(""), None, recipe.limits), {})
    assert [row.cells for row in await run.rows()] == [["Calm"]]
    assert [*run.failures] == ["http://a.test/odd"]
