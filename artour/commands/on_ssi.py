"""What the commands for an SSI's machine share. They use its database, whether or not it is running."""

from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING

import click

from artour.commands.common import client
from artour.data import Use
from csi.errors import UserError

if TYPE_CHECKING:
    from artour_core.storage.database import Database
    from wire_protocol.invites import Invite


def with_database[T](work: Callable[["Database"], Awaitable[T]], use: Use) -> T:
    from artour.running import run
    from ssi.records import open_database

    async def do(folder: Path) -> T:
        db = await open_database(folder)
        try:
            return await work(db)
        except ValueError as error:
            raise UserError(f"{str(error).rstrip('.')}.") from None
        finally:
            await db.close()

    with client().data.folder_for("ssi", use) as folder:
        return run(do(folder))


def new_invite(address: str, add: Callable[["Database"], Awaitable[bytes]]) -> "Invite":
    """`add` records the guest, and gives its secret."""
    from artour.settings import load_settings
    from ssi.identity import fingerprint
    from ssi.settings import SsiSettings
    from wire_protocol.invites import Invite, parse_address

    data = client().data

    async def make(db: "Database") -> Invite:
        name = db.state("server_name", str, "")
        if not data.is_in_use("ssi"):
            name = load_settings(data.settings_file, SsiSettings).server_name or name
        return Invite(*parse_address(address), fingerprint(data.ssi), await add(db), name)

    invite = with_database(make, "sets up")
    if not data.is_in_use("ssi"):
        click.echo(
            f"No SSI is running on {data.path}. This invite works only with one that does, so if yours has "
            "another directory, give that as --data.",
            err=True,
        )
    return invite
