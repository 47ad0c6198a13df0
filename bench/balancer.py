"""HAProxy with the configuration that is shipped, at the address where devices expect their SSI."""

from pathlib import Path

from bench.machine import Machine

CONFIGURATION = Path(__file__).parents[1] / "deploy/haproxy.cfg"
NEEDS = {"haproxy": "haproxy", "openssl": "openssl"}
RENDER_AT = "127.0.0.1:7444"


def ssi_address(number: int) -> tuple[str, int]:
    return "127.0.0.1", 7450 + number


def renderer_address(number: int) -> tuple[str, int]:
    return "127.0.0.1", 7460 + number


def start_balancer(wired: Machine, address: tuple[str, int]) -> int:
    """With the kernel's settings that the manual asks for. Gives its process id."""
    with wired.namespace.entered():
        Path("/proc/sys/net/ipv4/tcp_congestion_control").write_text("bbr")
        Path("/proc/sys/net/ipv4/tcp_notsent_lowat").write_text("4096")
    settings = "LISTEN={}:{}".format(*address), "MAX_CONNECTIONS=1500"
    return wired.start("haproxy", "env", *settings, "haproxy", "-f", CONFIGURATION, listens=address)
