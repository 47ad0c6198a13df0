"""A robot's rounds and its store, within one process."""

import asyncio
from types import SimpleNamespace

from artour_core.jobs.peers import Peers
from artour_core.jobs.politeness import Politeness
from artour_core.jobs.view.job import run_round
from artour_core.jobs.view.messages import Page
from artour_core.jobs.view.records import Plan
from artour_core.jobs.view.scope import Scope
from artour_core.jobs.view.store import Row, Store
from artour_core.jobs.view.views import Views
from ssi.records import open_database

START, OLD, NEW = (f"https://a.test/{name}" for name in ("", "old", "new"))


async def test_a_round_that_meets_a_fault_is_followed_by_another(tmp_path, caplog):
    async def fetch(request):
        raise RuntimeError("unforeseen")

    host = SimpleNamespace(db=await open_database(tmp_path), peers=Peers(), politeness=Politeness())
    views = Views(host, tmp_path / "views", fetch, None, 30)
    try:
        await views.records.add("ours", Plan(Scope(hosts=("a.test",))))
        assert (
            await run_round(
                views, SimpleNamespace(host=host, id=bytes.fromhex(views.records.named("ours").id))
            )
            > 0
        )
        assert views.records.named("ours").progress.state == "failed" and "unforeseen" in caplog.text
    finally:
        await views.close()
        await host.db.close()


async def test_links_that_were_counted_during_a_save_are_counted_again_after_it(tmp_path):
    store = await Store.open(tmp_path / "view.db")
    try:
        await store.save({START: Row(Page(links=[OLD]))}, {})
        await asyncio.gather(store.save({START: Row(Page(links=[NEW]))}, {}), store.hops_from({START: 1}))
        assert await store.hops_from({START: 1}) == {START: {START: 0, NEW: 1}}
    finally:
        await store.index.db.close()
