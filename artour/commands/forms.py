"""Commands about queued forms."""

import click

from artour.commands.common import client, print_json, print_table, printable
from artour.commands.options import Group, data_option, json_option, refuse_without
from csi.wording import size_text

entry_argument = click.argument("entry_id", metavar="ID", type=int)


@click.group(cls=Group)
@data_option
def form() -> None:
    """Queued forms that need a decision, and their values."""


@form.command()
@entry_argument
@json_option
@data_option
def show(entry_id: int, as_json: bool) -> None:
    """Show a form's state and values, and what differs in a conflict."""
    record = client().call("forms.show", id=entry_id)
    if as_json:
        return print_json(record)
    click.echo(printable(f"{record['method']} {record['url']}"))
    click.echo(printable(f"{record['state']}. {record['note']}".strip()) + "\n")
    rows = [(field["name"], field.get("value", field.get("filename"))) for field in record["fields"]]
    print_table(("FIELD", "VALUE"), rows, printable(record["body"] or "It has no fields."))
    if record["conflicts"]:
        sides = [
            (each["label"], *map(", ".join, (each["theirs"], each["yours"]))) for each in record["conflicts"]
        ]
        click.echo()
        print_table(("FIELD", "ON THE SITE NOW", "YOURS"), sides, "")


@form.command()
@entry_argument
@click.option("--anyway", is_flag=True, help="Send a conflict over the other change.")
@data_option
def send(entry_id: int, anyway: bool) -> None:
    """Send again a form that was stopped, was refused or has an unknown outcome."""
    client().call("forms.send_anyway" if anyway else "forms.send_again", id=entry_id)
    click.echo(f"Entry {entry_id} is queued again.")


@form.command("signed-in")
@entry_argument
@click.option("--whole-site", is_flag=True, help="Also its site's other forms.")
@click.option("--as-anyone", is_flag=True, help="Even if the site shows another account.")
@data_option
def signed_in(entry_id: int, whole_site: bool, as_anyone: bool) -> None:
    """Send a form under the sign-in that the browser has now."""
    client().call("forms.signed_in", id=entry_id, whole_site=whole_site, as_anyone=as_anyone)
    click.echo(f"Entry {entry_id} is queued again.")


@form.command()
@entry_argument
@data_option
def copy(entry_id: int) -> None:
    """Make a draft with a delivered form's values."""
    click.echo(f"Entry {client().call('forms.copy', id=entry_id)} is a draft. Edit it or release it.")


@form.command("set-aside")
@entry_argument
@data_option
def set_aside(entry_id: int) -> None:
    """Keep a form that needs attention, and let its site's later ones go."""
    client().call("queue.set_aside", ids=[entry_id])
    click.echo(f"Entry {entry_id} is kept, and later forms go ahead.")


@form.command()
@click.argument("site", required=False)
@click.option("--off", is_flag=True, help="Stop queueing this site's writes.")
@json_option
@data_option
def scripts(site: str | None, off: bool, as_json: bool) -> None:
    """Queue what SITE's scripts write while the link is down, and list such sites."""
    refuse_without("--off", "SITE")
    if site:
        client().call("forms.queue_scripts", site=site, on=not off)
    sites = client().call("forms.script_sites")
    if as_json:
        return print_json(sites)
    print_table(("SITE",), [(each,) for each in sites], "No site's scripts have their writes queued.")


@form.command()
@click.argument("entry_ids", metavar="ID...", type=int, nargs=-1, required=True)
@click.option("--undo", is_flag=True, help="Put the original photographs back.")
@data_option
def shrink(entry_ids: tuple[int, ...], undo: bool) -> None:
    """Shrink the photographs in waiting forms. The originals are kept until each is delivered."""
    for entry_id in entry_ids:
        size = client().call("forms.unshrink" if undo else "forms.shrink", id=entry_id)
        click.echo(f"Entry {entry_id} is now {size_text(size)}.")
