"""Whole runs of a watch on which something goes wrong inside the SSI."""

from artour_core.http_cache.stored_response import unpack
from artour_core.jobs.watch.state import State

URL = "http://a.test/"


async def test_a_look_that_trips_is_a_failure_and_not_the_end_of_the_watch(agent, web):
    web[URL] = "Calm"
    await agent.run(URL)
    web[URL] = KeyError("unforeseen")
    delay_s, news = await agent.run(URL)
    assert delay_s > 0 and news is None
    web[URL] = "Gale"
    assert (await agent.run(URL))[1].text == "Gale"


async def test_a_list_of_links_that_the_store_lost_is_read_again_and_is_no_change(agent, web, host):
    web[URL] = '<a href="/dead">on</a>'
    assert "Broken" in (await agent.run(URL, parts="links"))[1].text
    await host.bodies.drop([unpack(host.db.value("SELECT state FROM jobs"), State).observation.links])
    assert (await agent.run(URL, parts="links"))[1] is None


async def test_the_versions_of_a_part_that_cannot_be_read_do_not_pile_up(agent, web, host):
    web[URL], web[part := f"{URL}part"] = "Index", "Tides"
    await agent.run(URL, [part], parts="embeds")
    kept = host.db.value("SELECT count(*) FROM body_refs")
    for nonce in range(3):
        web[part] = f"<script>load({nonce})</script>"
        await agent.run(URL, [part], parts="embeds")
    assert host.db.value("SELECT count(*) FROM body_refs") == kept
