"""The two network namespaces of a trial. Neither has a route to anywhere but the other."""

import os
import secrets
import shutil
import signal
import subprocess
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

from bench.link.profiles import MTU_BYTES

WIRED_ADDRESS = "10.77.0.1"
LAPTOP_ADDRESS = "10.77.0.2"
FAR_ADDRESS = "10.77.0.5"
DEVICE = "link0"


@dataclass(frozen=True)
class Namespace:
    name: str

    @property
    def etc(self) -> Path:
        """`ip netns exec` lays the files here over those in /etc, for its command alone."""
        return Path("/etc/netns", self.name)

    def command(self, *words: object) -> list[str]:
        return ["ip", "netns", "exec", self.name, *map(str, words)]

    def ip(self, *words: object) -> None:
        _ip("-n", self.name, *words)

    def add_tun(self, device: str) -> None:
        self.ip("tuntap", "add", device, "mode", "tun")
        # With no IPv6 address the kernel sends no router solicitations of its own.
        self.ip("link", "set", device, "addrgenmode", "none")
        # The forwarder's queue must be the only one that overflows.
        self.ip("link", "set", device, "mtu", MTU_BYTES, "txqueuelen", 10_000, "up")

    def resolve(self, hosts: Iterable[str]) -> None:
        """Gives these names the wired address, for commands started from now on."""
        lines = ["127.0.0.1 localhost", *(f"{WIRED_ADDRESS} {host}" for host in hosts)]
        (self.etc / "hosts").write_text("\n".join(lines) + "\n")

    @contextmanager
    def entered(self) -> Iterator[None]:
        """Sockets and processes that this thread makes meanwhile belong to the namespace."""
        with open("/proc/thread-self/ns/net") as home, open(f"/run/netns/{self.name}") as away:
            os.setns(away.fileno(), os.CLONE_NEWNET)
            try:
                yield
            finally:
                os.setns(home.fileno(), os.CLONE_NEWNET)


@dataclass(frozen=True)
class Network:
    laptop: Namespace
    wired: Namespace

    def break_connections(self) -> None:
        """Destroys every TCP connection across the link, at both of its ends."""
        for side, other in (self.laptop, WIRED_ADDRESS), (self.wired, LAPTOP_ADDRESS):
            subprocess.run(side.command("ss", "-tK", "dst", other), check=True, capture_output=True)


@contextmanager
def network(*, linked: bool) -> Iterator[Network]:
    """Without a link, one namespace is both sides. On leaving, every process inside is ended."""
    prefix = f"artour-bench-{secrets.token_hex(4)}"
    with ExitStack() as stack:
        wired = stack.enter_context(_namespace(f"{prefix}-wired"))
        if linked:
            laptop = stack.enter_context(_namespace(f"{prefix}-laptop"))
            for side, address in (wired, WIRED_ADDRESS), (laptop, LAPTOP_ADDRESS):
                side.add_tun(DEVICE)
                side.ip("address", "add", f"{address}/30", "dev", DEVICE)
        else:
            laptop = wired
            wired.ip("address", "add", WIRED_ADDRESS, "dev", "lo")
        yield Network(laptop, wired)


@contextmanager
def _namespace(name: str) -> Iterator[Namespace]:
    namespace = Namespace(name)
    _ip("netns", "add", name)
    try:
        namespace.etc.mkdir(parents=True)
        # Nothing listens there, so a name that is not one of the sites fails at once.
        (namespace.etc / "resolv.conf").write_text("nameserver 127.0.0.1\n")
        namespace.ip("link", "set", "lo", "up")
        yield namespace
    finally:
        while pids := _ip("netns", "pids", name).split():
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(int(pid), signal.SIGKILL)
            time.sleep(0.05)
        _ip("netns", "delete", name)
        shutil.rmtree(namespace.etc, ignore_errors=True)


def _ip(*words: object) -> str:
    # In a session of its own, so that Ctrl-C cannot stop the cleaning up half way.
    return subprocess.check_output(["ip", *map(str, words)], text=True, start_new_session=True)
