"""Commands that look after an installation."""

import os
import sys

import click

from artour.commands.common import client, print_json, printable
from artour.commands.options import Command, data_option, json_option
from csi.errors import UserError


@click.command(cls=Command)
@json_option
@data_option
def doctor(as_json: bool) -> None:
    """Check the settings, the store, the CA, the proxy, the browser and the link."""
    from artour.doctor import examine

    findings = list(examine(client()))
    if as_json:
        print_json([finding._asdict() for finding in findings])
    else:
        for check, verdict, text in findings:
            click.echo(f"{verdict:<5}  {check:<12}  {printable(text)}")
    sys.exit(any(finding.verdict == "fault" for finding in findings))


@click.command(cls=Command)
@click.argument("choice", type=click.Choice(["on", "off"], case_sensitive=False), required=False)
@data_option
def autostart(choice: str | None) -> None:
    """Start the CSI whenever you log in. With no choice, say whether it does."""
    from artour.autostart import content_on, file_on

    file = file_on(sys.platform)
    try:
        if choice == "on":
            data = client().data.make("csi").parent
            # A bundle's launcher stays in place through upgrades, and its Python does not.
            launcher = os.environ.get("ARTOUR_LAUNCHER")
            program = [launcher] if launcher else [sys.executable, "-P", "-m", "artour"]
            words = [*program, "csi", "--data", str(data)]
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_bytes(content_on(sys.platform, words, data / "csi.log"))
        elif choice == "off":
            file.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(f"Cannot change {file}: {str(error.strerror).lower()}.") from None
    click.echo(
        f"artour starts when you log in, by {file}." if file.exists() else "artour does not start at log-in."
    )
