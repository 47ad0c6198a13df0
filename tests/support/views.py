"""What `artour view` does on a running SSI, without the time that it takes to start."""

import asyncio

import msgspec

from artour_core.jobs.view.managing import Manager, Terms, plan_for
from artour_core.jobs.view.records import Plan
from artour_core.jobs.view.scope import Scope, checked
from ssi.peers.records import PeerRecords
from ssi.records import open_database
from tests.support.processes import wait_until


def with_views(ssi, work):
    async def do():
        db = await open_database(ssi.data / "ssi")
        try:
            result = work(Manager(db, [record.peer for record in PeerRecords(db).all()]))
            return await result if asyncio.iscoroutine(result) else result
        finally:
            await db.close()

    return asyncio.run(do())


def start_view(ssi, name, source, depth=None, starts=(), **terms):
    """`source` is a URL, or a scope as a dict."""
    if isinstance(source, dict):
        plan = Plan(checked(msgspec.convert(source, Scope)), tuple(starts))
    else:
        plan = plan_for(source, depth, any_host=False)
    with_views(ssi, lambda manager: manager.add(name, plan, Terms(**terms)))


def add_view(ssi, name, *arguments, **terms):
    start_view(ssi, name, *arguments, **terms)
    return wait_for_view(ssi, name)


def change_view(ssi, name, refresh=False, **terms):
    with_views(ssi, lambda manager: manager.change(name, Terms(**terms), refresh=refresh))
    return wait_for_view(ssi, name)


def wait_for_view(ssi, name, states=("ready", "failed")):
    def shown():
        record = with_views(ssi, lambda manager: manager.record_of(manager.records.named(name)))
        return record["state"] in states and record

    return wait_until(shown, f"the view {name}", 120)


def wait_for_offers(ssi, *names):
    """Until its scope base has just these, all indexed."""

    def are_offered():
        offered = with_views(ssi, Manager.offered)
        return {each["name"]: each["state"] for each in offered} == dict.fromkeys(names, "ready")

    wait_until(are_offered, f"the offers {names}")


def delete_views(ssi):
    async def work(manager):
        for view in manager.records.all():
            await manager.records.delete(view)

    with_views(ssi, work)
