"""Commands about the link."""

import click

from artour.commands.common import client, data_option, json_option, print_json, printable


@click.command()
@click.argument("invite", nargs=-1, required=True)
@data_option
def pair(invite: tuple[str, ...]) -> None:
    """Pair this laptop with an SSI. It needs no link."""
    click.echo(f"Paired with the server at {client().call('link.pair', invite=' '.join(invite))}.")


@click.command()
@data_option
def unpair() -> None:
    """Stop using the SSI, and fetch from this laptop."""
    client().call("link.unpair")
    click.echo("No server is paired now.")


@click.command()
@json_option
@data_option
def status(as_json: bool) -> None:
    """Show the link, the queue and the bytes spent."""
    facts = client().call("link.status")
    if as_json:
        return print_json(facts)
    link = facts["link"]
    way = f"{link['state']} ({link['server']}). {link['cause']}" if link["server"] else "no server is paired"
    click.echo(
        f"Proxy: {facts['proxy'] or 'not running'}\nMode:  {facts['mode']}\nLink:  {printable(way).strip()}"
    )
    click.echo(
        f"Queue: {', '.join(f'{count} {state}' for state, count in facts['queue'].items()) or 'empty'}"
    )
    click.echo(f"Bytes: {facts['sent_bytes']:,} sent, {facts['received_bytes']:,} received")


@click.command()
@click.argument("mode", type=click.Choice(["sync", "async", "offline"], case_sensitive=False), required=False)
@data_option
def mode(mode: str | None) -> None:
    """Wait for pages (sync), queue them (async), or leave the link alone (offline)."""
    if mode:
        client().call("link.set_mode", mode=mode)
    click.echo(mode or client().call("link.status")["mode"])


COMMANDS = [pair, unpair, status, mode]
