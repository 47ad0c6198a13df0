"""Commands for the SSI's operator. They work whether or not it is running."""

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

import click

from artour.commands.common import client, print_json, print_table
from artour.commands.on_ssi import new_invite, with_database
from artour.commands.options import Command, Group, data_option, json_option
from artour.data import Use
from csi.errors import UserError
from csi.wording import when_text

if TYPE_CHECKING:
    from artour_core.storage.database import Database
    from ssi.records import DeviceRecord, Records


def with_records[T](work: Callable[["Records"], Awaitable[T]], use: Use = "needs data") -> T:
    from ssi.records import Records

    return with_database(lambda db: work(Records(db)), use)


@click.command(cls=Command)
@click.argument("name")
@click.option("--address", required=True, metavar="HOST:PORT", help="Where the device will find this SSI.")
@data_option
def invite(name: str, address: str) -> None:
    """Add a device, and print the line to run on it. The line is a secret."""
    from ssi.records import Records

    made = new_invite(address, lambda db: Records(db).invite(name))
    text = made.encode()
    click.echo(f"artour pair '{text}'" if "[" in text or "#" in text else f"artour pair {text}")
    if made.server_name:
        click.echo(
            f"Unless {made.server_name} is the balancer's default, upgrade a device that runs 0.1.0 before you pair "
            "it. It would reach the default, and say that the server does not have the invite's key.",
            err=True,
        )


@click.group(cls=Group, invoke_without_command=True)
@json_option
@data_option
@click.pass_context
def devices(context: click.Context, as_json: bool) -> None:
    """List the devices that were invited."""
    if context.invoked_subcommand:
        if as_json:
            raise click.UsageError(f"--json does not go with {context.invoked_subcommand}. Leave it out.")
        return None

    async def read(records: "Records") -> list["DeviceRecord"]:
        return records.devices()

    found = with_records(read, "lists")
    if as_json:
        keys = "name", "invited_at", "seen_at", "revoked_at"
        return print_json(
            [{key: getattr(device, key) for key in keys} | {"state": _state_of(device)} for device in found]
        )
    rows = [
        (
            d.name,
            _state_of(d),
            when_text(d.invited_at),
            when_text(d.seen_at),
        )
        for d in found
    ]
    print_table(
        ("NAME", "STATE", "INVITED", "LAST CONNECTED"), rows, "No devices yet. `artour invite` adds one."
    )


def _state_of(device: "DeviceRecord") -> str:
    if device.revoked_at:
        return "moved" if device.moved_to else "revoked"
    if device.stage != "here":
        return "moving"
    return "paired" if device.seen_at else "expected" if device.can_move else "invited"


@devices.command()
@click.option("--address", required=True, metavar="HOST:PORT", help="Where devices will find this SSI.")
@data_option
def admit(address: str) -> None:
    """Let other SSIs move devices here for a day, and print the line to run on them. The line is a secret."""
    from ssi.moving.admissions import new_admission

    click.echo(f"artour devices move --to '{new_invite(address, new_admission).encode()}' NAME")


@devices.command()
@click.argument("names", metavar="NAME...", nargs=-1, required=True)
@click.option(
    "--to", required=True, metavar="ADMISSION", help="From `artour devices admit` on the other SSI."
)
@data_option
def move(names: tuple[str, ...], to: str) -> None:
    """Take devices to another SSI, with their journals, jobs and results. They need no new invite."""
    import filelock

    from ssi.moving import sending
    from ssi.records import Records
    from wire_protocol.invites import Invite

    try:
        admission, data = Invite.decode(to), client().data
    except ValueError as error:
        raise UserError(f"{error}.".replace("`artour invite`", "`artour devices admit`")) from None

    async def move_all(db: "Database") -> None:
        # One move that gave up would take back a device that another is sending.
        with filelock.FileLock(data.ssi / "move.lock", blocking=False):
            gone = dict.fromkeys(filter(Records(db).has_moved_away, names))
            for name in gone:
                click.echo(f"{name} was moved away earlier, and is left where it went.")
            for device in [sending.movable(db, name) for name in dict.fromkeys(names) if name not in gone]:
                arrival = await sending.move(db, device, admission, lambda: data.is_in_use("ssi"))
                click.echo(f"Moved {device.name}, which will dial {admission.address}.")
                if arrival.name != device.name:
                    click.echo(f"There it is named {arrival.name}.")
                if not arrival.is_confirmed:
                    click.echo(
                        "The connection broke at the very end, so its jobs may wait until it has dialled."
                    )

    try:
        with_database(move_all, "needs data")
    except filelock.Timeout:
        raise UserError("Another move from this SSI is under way. Wait until it is over.") from None
    click.echo("Keep this SSI running until each has connected to the other, as it tells them where to go.")


@devices.command()
@click.argument("name")
@data_option
def revoke(name: str) -> None:
    """Cut a device off at once, and for good."""
    with_records(lambda records: records.revoke(name))
    click.echo(f"Revoked {name}.")
