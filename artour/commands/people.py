"""Commands about the people who use one CSI."""

from typing import Any

import click

from artour.commands.common import client, print_json, print_table
from artour.commands.options import Group, data_option, json_option
from csi.wording import size_text


@click.group(cls=Group)
@data_option
def person() -> None:
    """Give each of a crew a log-in, with a queue and saved pages of their own."""


@person.command()
@click.argument("name")
@click.option("--admin", is_flag=True, help="May change the mode, budgets, pairing, settings and people.")
@json_option
@data_option
def add(name: str, admin: bool, as_json: bool) -> None:
    """Add a person, and print their log-in for the proxy."""
    _print_log_in(client().people.add(name=name, admin=admin), as_json)
    if not as_json and len(client().people.all()) == 2:
        click.echo("Everybody now logs in. `artour person password owner` makes a log-in for your own data.")


@person.command("list")
@json_option
@data_option
def list_people(as_json: bool) -> None:
    """List everybody, with counts and bytes."""
    people = client().people.all()
    if as_json:
        return print_json(people)
    rows = [
        (
            each["name"],
            "yes" if each["is_admin"] else "",
            *(str(each["queue"][group]) for group in ("outstanding", "held", "attention")),
            size_text(each["spent_bytes"]),
        )
        for each in people
    ]
    print_table(("NAME", "ADMIN", "WAITING", "HELD", "ATTENTION", "THIS PERIOD"), rows, "")


@person.command()
@click.argument("name")
@json_option
@data_option
def password(name: str, as_json: bool) -> None:
    """Give a person a new password, and print it."""
    _print_log_in(client().people.password(name=name), as_json)


@person.command()
@click.argument("name")
@click.option("--discard-forms", is_flag=True, help="Even if they have forms that are not delivered.")
@data_option
def remove(name: str, discard_forms: bool) -> None:
    """Erase a person's log-in and all their data."""
    client().people.remove(name=name, discard_forms=discard_forms)
    click.echo(f"Removed {name}.")


def _print_log_in(log_in: dict[str, Any], as_json: bool) -> None:
    if as_json:
        return print_json(log_in)
    click.echo(f"User name: {log_in['name']}\nPassword:  {log_in['password']}")
