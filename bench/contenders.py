"""The ways to reach the origins from the laptop: artour and its baselines."""

import json
import ssl
import sys
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPConnection, HTTPSConnection
from pathlib import Path
from typing import Any, NamedTuple

from artour import Client
from bench import balancer
from bench.link.network import WIRED_ADDRESS
from bench.machine import Machine, wait_until

ARTOUR = Path(sys.executable).with_name("artour")
SSI_ADDRESS = (WIRED_ADDRESS, 7443)
CSI_ADDRESS = ("127.0.0.1", 8080)
METRICS_ADDRESS = ("127.0.0.1", 9443)
ZIPROXY_ADDRESS = (WIRED_ADDRESS, 3128)


class Setting(NamedTuple):
    laptop: Machine
    wired: Machine
    origin_ca: Path
    images: str
    has_metrics: bool = False
    has_balancer: bool = False


@dataclass(frozen=True)
class Route:
    """What a client on the laptop needs in order to go through a contender."""

    scheme: str
    ca: Path
    proxy: str | None


@dataclass(frozen=True)
class Pair(Route):
    laptop: Machine
    pids: dict[str, int]

    @property
    def client(self) -> Client:
        return Client(self.laptop.folder / "csi")

    def command(self, *words: object) -> str:
        return self.laptop.output(ARTOUR, "--data", self.laptop.folder / "csi", *words)

    def tunnel(self, host: str) -> HTTPSConnection:
        connection = HTTPSConnection(*CSI_ADDRESS, context=ssl.create_default_context(cafile=self.ca))
        connection.set_tunnel(host, 443)
        return connection

    def status(self) -> Any:
        return json.loads(self.command("status", "--json"))

    def is_connected(self) -> bool:
        return bool(self.status()["link"]["state"] == "up")


def browser_alone(setting: Setting) -> Route:
    return Route("https", setting.origin_ca, proxy=None)


def ziproxy(setting: Setting) -> Route:
    """Debian's settings. It cannot see into TLS, so it gets the sites over plain HTTP and pays for none."""
    recode = str(setting.images != "original").lower()
    file = setting.wired.folder / "ziproxy.conf"
    file.write_text(f"""
        Address = "{ZIPROXY_ADDRESS[0]}"
        Port = {ZIPROXY_ADDRESS[1]}
        UseContentLength = false
        ImageQuality = {{30,25,25,20}}
        ProcessJPG = {recode}
        ProcessPNG = {recode}
        ProcessGIF = {recode}
        ConnTimeout = 3600
    """)
    setting.wired.start("ziproxy", "ziproxy", "-d", "-c", file, listens=ZIPROXY_ADDRESS)
    return Route("http", setting.origin_ca, _joined(ZIPROXY_ADDRESS))


def artour(setting: Setting) -> Pair:
    """Real processes, set up with the commands that a user would type."""
    laptop, wired = setting.laptop, setting.wired
    ssi_data, csi_data = ("--data", wired.folder / "ssi"), ("--data", laptop.folder / "csi")
    origins = ("--allow-net", f"{WIRED_ADDRESS}/29", "--origin-ca", setting.origin_ca)
    listens = balancer.ssi_address(0) if setting.has_balancer else SSI_ADDRESS
    ssi_words = (ARTOUR, "ssi", "--listen", _joined(listens), *origins, *ssi_data)
    ssi_words += ("--server-name", "ssi-0") * setting.has_balancer
    ssi_words += ("--metrics", _joined(METRICS_ADDRESS)) * setting.has_metrics
    csi_words = (ARTOUR, "csi", "--listen", _joined(CSI_ADDRESS), "--images", setting.images, *csi_data)

    pids = {"ssi": wired.start("ssi", *ssi_words, listens=listens)}
    if setting.has_balancer:
        balancer.start_balancer(wired, SSI_ADDRESS)
    printed = wired.output(ARTOUR, "invite", "laptop", "--address", _joined(SSI_ADDRESS), *ssi_data)
    invite = next(word for word in printed.split() if "artour://" in word)
    laptop.output(ARTOUR, "pair", invite, *csi_data)
    pids["csi"] = laptop.start("csi", *csi_words, listens=CSI_ADDRESS)

    ca = laptop.folder / "artour-ca.pem"
    connection = HTTPConnection(*CSI_ADDRESS)
    connection.request("GET", "/ca.pem")
    ca.write_bytes(connection.getresponse().read())
    pair = Pair("https", ca, _joined(CSI_ADDRESS), laptop, pids)
    wait_until(pair.is_connected, "the CSI to connect")
    return pair


def _joined(address: tuple[str, int]) -> str:
    return "{}:{}".format(*address)


CONTENDERS: dict[str, Callable[[Setting], Route]] = {
    "browser": browser_alone,
    "bare": browser_alone,
    "ziproxy": ziproxy,
    "artour": artour,
}
"""The browser is "bare" with its scripts, pictures and fonts off."""
BASELINES = ("browser", "ziproxy")
