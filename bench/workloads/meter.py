"""How near the meter comes to the IP bytes on the link, for each shape of traffic, and where a budget stops them."""

import random
from collections.abc import Callable
from contextlib import closing

from bench import origins
from bench.link.profiles import PROFILES
from bench.machine import Failed, wait_until
from bench.rig import Rig
from bench.workload import Figure, Workload

HOST = "meter.test"
TRANSFER_S = 12
SMALL_FILES = 12
_QUIET_S = 4


def run(rig: Rig) -> None:
    link, site, dice = PROFILES[rig.trial.link], rig.folder("site"), random.Random(1)
    down_bytes, up_bytes = (int(rate * 125 * TRANSFER_S) for rate in (link.down_kbit_s, link.up_kbit_s))
    sizes = {"large": down_bytes, "endless": 20 * down_bytes, **{str(n): 600 for n in range(SMALL_FILES)}}
    for name, size in sizes.items():
        (site / name).write_bytes(dice.randbytes(size))
    rig.serve(origins.files(HOST, site))
    call = rig.pair.client.call

    def ask(path: str, method: str = "GET", body: bytes | None = None) -> None:
        with closing(rig.pair.tunnel(HOST)) as connection:
            connection.request(method, f"/{path}", body)
            with connection.getresponse() as response:
                if response.status >= 300 or len(response.read()) != sizes.get(path, 0):
                    raise Failed(f"{method} /{path} went wrong, with status {response.status}")

    def counts() -> tuple[int, int]:
        return rig.link.settle(_QUIET_S).total_bytes, call("meter.report")["total"]["spent_bytes"]

    def compare(name: str, work: Callable[[], object]) -> None:
        before = counts()
        work()
        crossed, metered = (now - then for now, then in zip(counts(), before, strict=True))
        rig.measures[f"{name}_error"] = 100 * abs(metered / crossed - 1)
        rig.measures[f"{name}_metered_share"] = metered / crossed

    compare("download", lambda: ask("large"))
    compare("upload", lambda: ask("new", "PUT", dice.randbytes(up_bytes)))
    compare("small", lambda: [ask(str(number)) for number in range(SMALL_FILES)])

    call("profiles.set", name="capped", values={"budget_mb": down_bytes / 1e6, "ask_above_mb": 0})
    call("profiles.use", name="capped")
    before = counts()[0]
    call("queue.add", urls=[f"https://{HOST}/endless"])
    wait_until(lambda: call("meter.report")["budget"]["is_spent"], "the budget to be spent")
    rig.measures["overshoot_bytes"] = max(0, counts()[0] - before - down_bytes)


WORKLOAD = Workload(
    "meter",
    run,
    (
        Figure("download_error", "The meter's error on a download", "%", bar=5, baselines=()),
        Figure("upload_error", "On an upload", "%", bar=5, baselines=()),
        Figure("small_error", "On small requests, one at a time", "%", bar=5, baselines=()),
        Figure("overshoot_bytes", "Spent past a budget", "bytes", bar=64_000, baselines=()),
    ),
    links=("geo", "certus"),
    contenders=("artour",),
)
