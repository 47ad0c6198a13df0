import asyncio
import time
from types import SimpleNamespace

from csi.api.calls import Api
from csi.crew import Crew
from csi.link import remote
from csi.settings import CsiSettings
from tests.support.relay import Relay

FLAPPING_HOUR_BYTES = 40_000
IDLE_HOUR_BYTES = 5000


async def test_a_flapping_idle_link_keeps_to_its_budget_and_is_metered(world, tmp_path, monkeypatch):
    clock = SimpleNamespace(now=time.monotonic())
    monkeypatch.setattr(remote, "time", SimpleNamespace(monotonic=lambda: clock.now, time=time.time))
    ssi = world.ssi()
    relay = Relay(ssi.port)
    crew = await Crew.open(tmp_path / "laptop", CsiSettings(), None)
    csi = crew.owner

    async def until(condition):
        async with asyncio.timeout(30):
            while not condition():
                await asyncio.sleep(0.001)

    async def an_hour(*, flaps):
        for _ in range(720):
            if flaps and link.state == "up":
                relay.break_connections()
                await until(lambda: link.state != "up")
            clock.now += 5
            if link.state != "up" and link._next_attempt <= clock.now:
                link._poke.set()
                await until(lambda: link.state == "up")
            await asyncio.sleep(0)
        await asyncio.sleep(0.6)
        return (await Api(csi, crew).call("meter.report", {}))["total"]

    try:
        await Api(csi, crew).call("link.pair", {"invite": ssi.invite("laptop", relay.port)})
        csi.links.start(lambda conversation: (b"", b""))
        link = csi.links.remote
        await until(lambda: link.state == "up")
        flapping = await an_hour(flaps=True)
        assert flapping["connections"] == relay.connections > 5
        assert relay.total_bytes < flapping["spent_bytes"] < FLAPPING_HOUR_BYTES
        idle = await an_hour(flaps=False)
        assert link.state == "up" and idle["spent_bytes"] - flapping["spent_bytes"] < IDLE_HOUR_BYTES
    finally:
        await crew.close()
        relay.close()
