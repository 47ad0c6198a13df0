"""Commands about the link."""

import json
from typing import Any

import click

from artour.commands.common import client, print_json, printable
from artour.commands.options import Command, always_json_option, data_option, json_option
from csi.wording import ago_text, until_text


@click.command(cls=Command)
@click.argument("invite", nargs=-1, required=True)
@data_option
def pair(invite: tuple[str, ...]) -> None:
    """Pair this laptop with an SSI. It needs no link."""
    click.echo(f"Paired with the server at {client().call('link.pair', invite=' '.join(invite))}.")


@click.command(cls=Command)
@data_option
def unpair() -> None:
    """Stop using the SSI, and fetch from this laptop."""
    client().call("link.unpair")
    click.echo("No server is paired now.")


@click.command(cls=Command)
@json_option
@data_option
def status(as_json: bool) -> None:
    """Show the link, the queue and the bytes spent."""
    facts = client().call("link.status")
    if as_json:
        return print_json(facts)
    counts = [f"{count:,} {state}" for state, count in facts["queue"].items()]
    unread = f" ({facts['unread']:,} unread)" if facts["unread"] else ""
    lines = [
        f"Proxy: {facts['proxy'] or 'not running'}",
        f"Mode:  {facts['mode']}",
        f"Link:  {_link_text(facts['link'], facts['mode'])}",
        f"Queue: {', '.join(counts) or 'empty'}{unread}",
        f"Bytes: {facts['sent_bytes']:,} sent, {facts['received_bytes']:,} received",
        facts["warning"],
    ]
    click.echo("\n".join(map(printable, filter(None, lines))))


def _link_text(link: dict[str, Any], mode: str) -> str:
    if not link["server"]:
        return "no server is paired"
    state, cause = link["state"], link["cause"]
    # These are not faults of the link, and the warning or the mode says the rest.
    if state != "stopped" and mode == "offline":
        state, cause = "switched off", "`artour mode sync` uses it again."
    elif state != "stopped" and link["spent_limit"] == "budget":
        state, cause = "budget spent", "`artour meter --allow MB` lets more cross."
    elif state != "stopped" and link["spent_limit"]:
        state = f"{state}, but your allowance is spent"
    sentences = (
        f"{state} ({link['server']}).",
        cause,
        link["last_contact_at"] and f"Last contact {ago_text(link['last_contact_at'])}.",
        link["next_attempt_at"] and f"Next attempt {until_text(link['next_attempt_at'])}.",
    )
    return " ".join(filter(None, sentences))


@click.command(cls=Command)
@click.option("--kind", "kinds", metavar="KIND", multiple=True, help="Only these, such as entry. Repeatable.")
@always_json_option
@data_option
def events(kinds: tuple[str, ...]) -> None:
    """Print each state change as a line of JSON, until the CSI stops."""
    for event in client().events():
        if not kinds or event["kind"] in kinds:
            click.echo(json.dumps(event))


@click.command(cls=Command)
@click.argument("mode", type=click.Choice(["sync", "async", "offline"], case_sensitive=False), required=False)
@data_option
def mode(mode: str | None) -> None:
    """Wait for pages (sync), queue them (async), or leave the link alone (offline)."""
    if mode:
        client().call("link.set_mode", mode=mode)
    click.echo(mode or client().call("link.status")["mode"])
