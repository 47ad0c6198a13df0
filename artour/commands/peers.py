"""Commands that pair an SSI with others. They work whether or not it is running."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

import click

from artour.commands.common import print_json, print_table
from artour.commands.on_ssi import new_invite, with_database
from artour.commands.options import Group, data_option, json_option
from artour.data import Use
from csi.errors import UserError
from csi.wording import when_text

if TYPE_CHECKING:
    from ssi.peers.records import PeerRecord, PeerRecords

site_option = click.option(
    "--site",
    "sites",
    multiple=True,
    metavar="HOST",
    help="A site that this SSI is close to. Can be repeated.",
)


def with_peers[T](work: Callable[["PeerRecords"], Awaitable[T]], use: Use = "needs data") -> T:
    from ssi.peers.records import PeerRecords

    return with_database(lambda db: work(PeerRecords(db)), use)


@click.group(cls=Group)
@data_option
def peer() -> None:
    """On an SSI's machine: other SSIs that it shares work with."""


@peer.command()
@click.argument("name")
@click.option("--address", required=True, metavar="HOST:PORT", help="Where the peer will find this SSI.")
@site_option
@data_option
def invite(name: str, address: str, sites: tuple[str, ...]) -> None:
    """Add a peer, and print the line to run on its machine. The line is a secret."""
    from ssi.peers.records import PeerRecords

    made = new_invite(address, lambda db: PeerRecords(db).invite(name, sites))
    click.echo(f"artour peer add {made.host.replace(':', '-').strip('-')}-{made.port} '{made.encode()}'")


@peer.command()
@click.argument("name")
@click.argument("invite")
@site_option
@data_option
def add(name: str, invite: str, sites: tuple[str, ...]) -> None:
    """Take up another SSI's invite. Each can then call the other."""
    from wire_protocol.invites import Invite

    try:
        decoded = Invite.decode(invite)
    except ValueError as error:
        raise UserError(f"{error}.".replace("`artour invite`", "`artour peer invite`")) from None
    with_peers(lambda records: records.add(name, decoded, sites), "sets up")
    click.echo(f"Added {name}. `artour peer list` shows when it has connected.")


@peer.command("sites")
@click.argument("name")
@site_option
@data_option
def set_sites(name: str, sites: tuple[str, ...]) -> None:
    """Replace the sites that this SSI works on for a peer."""
    with_peers(lambda records: records.set_our_sites(name, sites))
    click.echo(f"This SSI now works on {len(set(sites))} of its sites for {name}.")


@peer.command("list")
@json_option
@data_option
def list_peers(as_json: bool) -> None:
    """List the peers, with their sites and this SSI's."""

    async def read(records: "PeerRecords") -> list["PeerRecord"]:
        return records.all()

    found = with_peers(read, "lists")
    if as_json:
        return print_json([{**vars(r.peer), "seen_at": r.seen_at, "fault": r.fault} for r in found])
    rows = [
        (r.peer.name, " ".join(r.peer.sites), " ".join(r.peer.our_sites), when_text(r.seen_at), r.fault)
        for r in found
    ]
    headings = "NAME", "ITS SITES", "OUR SITES", "LAST CONNECTED", "FAULT"
    print_table(headings, rows, "No peers yet. `artour peer invite` adds one.")


@peer.command()
@click.argument("name")
@data_option
def remove(name: str) -> None:
    """Cut a peer off at once, and for good."""
    with_peers(lambda records: records.remove(name))
    click.echo(f"Removed {name}.")
