"""Commands about the queue."""

import click

from artour.commands.common import client, data_option, json_option, print_json, print_table


@click.group()
@data_option
def queue() -> None:
    """Requests that wait for the link, and their results."""


@queue.command("list")
@json_option
@data_option
def list_entries(as_json: bool) -> None:
    """List the entries."""
    entries = client().call("queue.entries")
    if as_json:
        return print_json(entries)
    rows = [(entry["id"], entry["state"], entry["method"], entry["url"]) for entry in entries]
    print_table(("ID", "STATE", "METHOD", "URL"), rows, "The queue is empty.")


COMMANDS = [queue]
