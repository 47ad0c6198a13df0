"""Commands for an SSI's views. They work whether or not it is running."""

import json
import sys
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

import click

from artour.commands.common import client, print_json, print_table, printable
from artour.commands.on_ssi import with_database
from artour.commands.options import Group, data_option, json_option, refuse_together, stacked
from artour.commands.progress import progress_bar
from artour.data import Use
from csi.errors import UserError
from csi.wording import count_text, size_text, span_text, when_text

if TYPE_CHECKING:
    from artour_core.jobs.view.managing import Manager

_POLL_S = 0.1
_BORROWING = {"index": "takes its index", "search": "asks it"}

wait_option = click.option("--no-wait", is_flag=True, help="Do not wait for the robot.")


terms_options = stacked(
    click.option(
        "--share", multiple=True, metavar="PEER", help="Let this peer search it and take its index."
    ),
    click.option("--public/--no-public", default=None, help="Share it with all peers, and with theirs."),
    click.option(
        "--take-index", multiple=True, metavar="PEER", help="Copy what this peer has indexed of it."
    ),
    click.option(
        "--ask", multiple=True, metavar="PEER", help="Keep no copy of that part, and ask this peer."
    ),
    click.option("--alone", is_flag=True, help="Fetch it all here, whatever the peers have."),
    click.option("--every", metavar="INTERVAL", help="Between rounds, such as 12h or 7d (1d)."),
    click.option("--pages", type=click.IntRange(1, 200_000), metavar="N", help="The most to read (50,000)."),
)


def with_views[T](work: Callable[["Manager"], Awaitable[T]], use: Use = "needs data") -> T:
    from artour_core.jobs.view.managing import Manager
    from ssi.peers.records import PeerRecords

    return with_database(lambda db: work(Manager(db, [record.peer for record in PeerRecords(db).all()])), use)


@click.group(cls=Group)
@data_option
def view() -> None:
    """On an SSI's machine: parts of the Web that it indexes for its devices to search."""


@view.command()
@click.argument("name")
@click.argument("source", metavar="URL|FILE")
@click.option("--depth", type=click.IntRange(0, 100), metavar="N", help="How many links from the URL (3).")
@click.option("--any-host", is_flag=True, help="Follow links to other hosts too.")
@terms_options
@wait_option
@data_option
def add(name: str, source: str, depth: int | None, any_host: bool, no_wait: bool, **terms: Any) -> None:
    """Index the pages near a URL, or the view that a TOML file describes."""
    from artour_core.jobs.view.managing import Terms, plan_for

    refuse_together("--alone", "--take-index", "--ask")

    async def work(manager: "Manager") -> None:
        plan = plan_for(source, depth, any_host=any_host)
        if not (terms["take_index"] or terms["ask"] or terms["alone"]):
            for peer in dict.fromkeys(offer.peer for offer in manager.overlaps(plan)):
                if option := _cooperation_with(peer, name):
                    terms[option] += (peer,)
        await manager.add(name, plan, Terms(**terms))
        await _follow(manager, name, no_wait)

    with_views(work, "sets up")


@view.command("set")
@click.argument("name")
@terms_options
@click.option("--unshare", multiple=True, metavar="PEER", help="Take it away from this peer.")
@wait_option
@data_option
def set_terms(name: str, no_wait: bool, **terms: Any) -> None:
    """Change how a view is shared and kept current."""
    from artour_core.jobs.view.managing import Terms

    refuse_together("--alone", "--take-index", "--ask")
    if both := {*terms["share"]} & {*terms["unshare"]}:
        raise click.UsageError(f"--share does not go with --unshare for {min(both)}. Leave one of them out.")
    if Terms(**terms) == Terms():
        raise click.UsageError("Give a term to change, such as --every 12h.")

    async def work(manager: "Manager") -> None:
        await manager.change(name, Terms(**terms))
        await _follow(manager, name, no_wait)

    with_views(work)


@view.command()
@click.argument("name")
@wait_option
@data_option
def refresh(name: str, no_wait: bool) -> None:
    """Send the robot round now."""
    from artour_core.jobs.view.managing import Terms

    async def work(manager: "Manager") -> None:
        await manager.change(name, Terms(), refresh=True)
        await _follow(manager, name, no_wait)

    with_views(work)


@view.command()
@click.argument("name")
@data_option
def pause(name: str) -> None:
    """Rest the robot's rounds. The view can still be searched and refreshed."""
    with_views(lambda manager: manager.set_paused(name, True))
    click.echo(f"Paused view {name}.")


@view.command()
@click.argument("name")
@data_option
def resume(name: str) -> None:
    """Let a paused view's rounds go on."""
    with_views(lambda manager: manager.set_paused(name, False))
    click.echo(f"Resumed view {name}.")


@view.command("list")
@click.option("--peers", is_flag=True, help="List the views that peers share with this SSI.")
@json_option
@data_option
def list_views(peers: bool, as_json: bool) -> None:
    """List the views."""

    async def read(manager: "Manager") -> list[dict[str, Any]]:
        return manager.offered() if peers else list(map(manager.record_of, manager.records.all()))

    found = with_views(read, "lists")
    if as_json:
        return print_json(found)
    if peers:
        offers = [(each["name"], each["state"], json.dumps(each["scope"])[:200]) for each in found]
        return print_table(("NAME", "STATE", "SCOPE"), offers, "No peer shares a view with this SSI.")
    rows = [
        (
            v["name"],
            v["state"] + ", paused" * v["is_paused"],
            f"{v['pages']:,}",
            when_text(v["finished_at"]),
            _shared(v),
            v["note"],
        )
        for v in found
    ]
    headings = "NAME", "STATE", "PAGES", "LAST ROUND", "SHARED WITH", "NOTE"
    print_table(headings, rows, "No views yet. `artour view add` adds one.")


@view.command()
@click.argument("name")
@json_option
@data_option
def show(name: str, as_json: bool) -> None:
    """Show a view's scope, its robot's last round, and what it shares."""

    async def read(manager: "Manager") -> dict[str, Any]:
        return manager.record_of(manager.records.named(name))

    shown = with_views(read)
    if as_json:
        return print_json(shown)
    lines = {
        "Scope": json.dumps(shown["scope"], ensure_ascii=False),
        "State": f"{shown['state']}. {_summary_of(shown)}",
        "Index": size_text(shown["index_bytes"]),
        "Last round": f"{when_text(shown['finished_at'])}. Rounds are {span_text(shown['every_s'])} apart.",
        "Shared with": _shared(shown) or "nobody",
        "Overlaps": ", ".join(shown["overlaps"]),
        "Works with": ", ".join(f"{peer} ({_BORROWING[how]})" for peer, how in shown["borrows"].items()),
    }
    for label, text in lines.items():
        click.echo(f"{label:12} {printable(text)}\n" if text else "", nl=False)
    for url, cause in shown["failures"]:
        click.echo(printable(f"{'Not read':12} {url}: {cause}"))


@view.command()
@click.argument("name")
@data_option
def delete(name: str) -> None:
    """Delete a view and its index."""

    async def work(manager: "Manager") -> None:
        await manager.records.delete(doomed := manager.records.named(name))
        data = client().data
        for file in () if data.is_in_use("ssi") else (data.ssi / "views").glob(f"{doomed.id}.db*"):
            file.unlink()

    with_views(work)
    click.echo(f"Deleted {name}.")


def _cooperation_with(peer: str, name: str) -> str | None:
    click.echo(f"A view of the peer {peer} may overlap this one.", err=True)
    if not sys.stdin.isatty():
        click.echo(
            f"`artour view set {name} --take-index {peer}`, or `--ask {peer}`, shares the work.", err=True
        )
        return None
    question = "Take its index of that part, ask it at each search, or fetch it all alone?"
    choice = click.prompt(question, "take", type=click.Choice(["take", "ask", "alone"]), err=True)
    return {"take": "take_index", "ask": "ask"}.get(choice)


async def _follow(manager: "Manager", name: str, no_wait: bool) -> None:
    """Shows a bar until the robot's round is over. Leaving does not stop it."""
    import asyncio

    data = client().data
    if not data.is_in_use("ssi"):
        return click.echo(f"Saved {name}. The SSI is not running, and will index it when it starts.")
    if no_wait:
        return click.echo(f"Saved {name}. `artour view list` shows how far its robot is.")
    with progress_bar(name) as bar:
        while (shown := manager.record_of(manager.records.named(name)))["state"] not in ("ready", "failed"):
            if not data.is_in_use("ssi"):
                raise UserError("The SSI has stopped. Its robot goes on when it starts again.")
            bar.show(shown["read"], shown["found"], shown["note"] or count_text(shown["pages"], "page"))
            await asyncio.sleep(_POLL_S)
        bar.fill()
    if shown["state"] == "failed":
        raise UserError(f"{shown['note']} The view is kept, and its robot will try again.")
    click.echo(printable(f"{name}: {_summary_of(shown)}"))


def _summary_of(shown: dict[str, Any]) -> str:
    labels = {"fetched": "fetched", "unchanged": "unchanged", "borrowed": "from peers", "failed": "not read"}
    counts = ", ".join(f"{shown[key]:,} {label}" for key, label in labels.items() if shown[key])
    return f"{count_text(shown['pages'], 'page')}{f' ({counts})' if counts else ''}. {shown['note']}".strip()


def _shared(shown: dict[str, Any]) -> str:
    return "everyone" if shown["is_public"] else ", ".join(shown["shared_with"])
