"""Commands that run until they are stopped."""

from typing import Any

import click

from artour.commands.common import client
from artour.commands.options import Command, data_option, stacked

_ORIGIN_OPTIONS = ("allow_net", "origin_ca", "upstream_proxy", "min_watch_interval")


_origin_options = stacked(
    click.option("--allow-net", metavar="CIDR", multiple=True, help="Allow a private network. Repeatable."),
    click.option("--origin-ca", metavar="FILE", help="Also trust the authorities in this PEM file."),
    click.option("--upstream-proxy", metavar="URL", help="Reach origins through this HTTP or SOCKS proxy."),
    click.option(
        "--min-watch-interval", metavar="INTERVAL", help="The least that a watch may ask for.  [default: 1m]"
    ),
)


def _start_logging(_: click.Context, __: click.Parameter, has_details: bool) -> None:
    from artour.logs import start_logging

    start_logging(has_details=has_details)


_log_option = click.option(
    "--log-details",
    is_flag=True,
    envvar="ARTOUR_LOG_DETAILS",
    expose_value=False,
    callback=_start_logging,
    help="Log errors in full. They may then hold URLs and secrets.",
)


@click.command(cls=Command)
@click.option("--listen", metavar="HOST:PORT", help="The proxy's address.  [default: 127.0.0.1:8080]")
@click.option(
    "--images", type=click.Choice(["auto", "original", "lean", "tiny", "off"]), help="[default: auto]"
)
@click.option("--pages", type=click.Choice(["auto", "full", "lite", "text"]), help="[default: auto]")
@_origin_options
@_log_option
@data_option
def csi(**flags: Any) -> None:
    """Run the browser's proxy. The options about origins apply to what it fetches itself."""
    from artour.running import run, run_csi

    def ready(address: str, server: str | None) -> None:
        way = f"through the server at {server}" if server else "by itself, as no server is paired"
        click.echo(
            f"artour is running at {address}, and fetches {way}.\n"
            "To browse through it, run `artour browser` (`./run browser` in a checkout).\n"
            f"To use your own browser, open http://{address}/ in it and follow the steps."
        )

    origin_flags = {name: flags.pop(name, None) for name in _ORIGIN_OPTIONS}
    run(run_csi(client().data, flags, origin_flags, ready))


@click.command(cls=Command)
@click.option("--listen", metavar="HOST:PORT", help="Where devices connect.  [default: 0.0.0.0:7443]")
@click.option("--server-name", metavar="NAME", help="Stand behind a balancer, which routes this name here.")
@click.option("--metrics", metavar="HOST:PORT", help="Serve Prometheus metrics there, with no password.")
@click.option("--render-at", metavar="HOST:PORT", help="Draw pages with the renderers there.")
@click.option("--render-key", metavar="FILE", help="The key that it shares with those renderers.")
@_origin_options
@_log_option
@data_option
def ssi(**flags: Any) -> None:
    """Run the server, on a machine with a good connection."""
    from artour.running import run, run_ssi

    def ready(address: str) -> None:
        click.echo(
            f"The SSI is listening on {address}. Add a device with `artour invite NAME --address HOST:PORT`."
        )

    run(run_ssi(client().data, flags, ready))


@click.command(cls=Command)
@click.option("--key", required=True, metavar="FILE", help="The key that it shares with its SSIs.")
@click.option(
    "--listen", default="127.0.0.1:7444", show_default=True, metavar="HOST:PORT", help="Where SSIs connect."
)
@click.option(
    "--browsers", type=click.IntRange(1), default=16, show_default=True, help="The most that run at once."
)
@_log_option
def renderer(key: str, listen: str, browsers: int) -> None:
    """Run sandboxed browsers for SSIs to draw pages with. It stores nothing."""
    from artour.running import run, run_renderer

    run(run_renderer(listen, key, browsers, lambda at: click.echo(f"The renderer is listening on {at}.")))
