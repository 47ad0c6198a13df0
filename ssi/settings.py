"""The SSI's settings. docs/settings.md describes each."""

from ipaddress import ip_network
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta, field

from artour_core.jobs.settings import JobSettings
from artour_core.jobs.view.earth import Place
from wire_protocol.invites import check_server_name, parse_address

_PROXY_SCHEMES = ("http", "https", "socks4", "socks4a", "socks5", "socks5h")


class SsiSettings(JobSettings, forbid_unknown_fields=True, kw_only=True):
    listen: str = "0.0.0.0:7443"
    server_name: str = ""
    metrics: str = ""
    allow_net: list[str] = field(default_factory=list)
    origin_ca: str = ""
    upstream_proxy: str = ""
    cache_mb: Annotated[int, Meta(ge=1)] = 4096
    queue_disk_mb: Annotated[int, Meta(ge=1)] = 16_384
    renderers: Annotated[int, Meta(ge=0, le=256)] = 2
    render_at: str = ""
    render_key: str = ""
    places: dict[str, Place] = field(default_factory=dict)
    geoip: str = ""
    peer_patience_s: Annotated[float, Meta(gt=0, le=600)] = 4

    def __post_init__(self) -> None:
        super().__post_init__()
        parse_address(self.listen)
        for address in filter(None, (self.metrics, self.render_at)):
            parse_address(address)
        if self.server_name:
            check_server_name(self.server_name)
        if bool(self.render_at) != bool(self.render_key):
            raise ValueError("render_at and render_key go together")
        for network in self.allow_net:
            try:
                ip_network(network, strict=False)
            except ValueError:
                raise ValueError(f"{network!r} is not a network. Write it like 10.1.0.0/16") from None
        proxy = urlsplit(self.upstream_proxy)
        if self.upstream_proxy and (
            proxy.scheme not in _PROXY_SCHEMES or not proxy.hostname or proxy.port == 0
        ):
            raise ValueError(
                "the upstream proxy must be a URL like http://proxy.example:3128 or socks5://proxy.example"
            )
