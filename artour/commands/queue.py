"""Commands about the queue."""

from typing import Any, BinaryIO

import click

from artour.commands.common import client, print_json, print_skipped, print_table, printable, target_of
from artour.commands.options import (
    Group,
    always_json_option,
    data_option,
    given,
    json_option,
    refuse_together,
    stacked,
)
from csi.errors import UserError
from csi.wording import count_text, size_text, when_text

_SHOWS = ("all", "forms", "unread", "outstanding", "held", "attention", "done")
_refresh_option = click.option(
    "--refreshes", "which", flag_value="refresh", help="The refresh queue, in place of the main one."
)


_attribute_options = stacked(
    click.option("--embeds/--no-embeds", default=None, help="Fetch what a page embeds, or the page alone."),
    click.option(
        "--images",
        type=click.Choice(["original", "lean", "tiny", "off"], case_sensitive=False),
        help="How far images are shrunk.",
    ),
    click.option("--coherency-s", type=click.IntRange(0), help="A saved copy younger than this will do."),
)


@click.group(cls=Group)
@data_option
def queue() -> None:
    """Requests that wait for the link, and their results."""


@queue.command("list")
@click.argument("words", nargs=-1)
@click.option("--show", type=click.Choice(_SHOWS, case_sensitive=False), default="all")
@_refresh_option
@json_option
@data_option
def list_entries(words: tuple[str, ...], show: str, which: str | None, as_json: bool) -> None:
    """List the entries, or those with all these words in their title, URL or typed text."""
    entries = client().queue.entries(queue=which or "main", show=show, search=" ".join(words))
    if as_json:
        return print_json(entries)
    rows = [
        (
            each["id"],
            each["state"] + "*" * each["is_unread"],
            each["method"],
            each["url"],
            each["headline"] or each["title"],
        )
        for each in entries
    ]
    nothing = "No entry matches." if words or show != "all" else "The queue is empty."
    print_table(("ID", "STATE", "METHOD", "URL", "TITLE"), rows, nothing)


@queue.command()
@click.argument("urls", nargs=-1)
@click.option(
    "--from",
    "files",
    type=click.File("rb"),
    multiple=True,
    help="A list, bookmarks, feed or sitemap. Repeatable.",
)
@click.option("--hold", is_flag=True, help="Add them as held.")
@_attribute_options
@json_option
@data_option
def add(
    urls: tuple[str, ...], files: tuple[BinaryIO, ...], hold: bool, as_json: bool, **attributes: Any
) -> None:
    """Queue pages or files. It needs no link."""
    listed = _listed_in(files) if files else []
    if not urls and not listed:
        raise UserError("Give at least one URL.")
    entries = client().queue.add(urls=[*urls, *listed], attributes=given(attributes), hold=hold)
    if as_json:
        return print_json(entries)
    for entry in entries:
        click.echo(f"Entry {entry['id']} is {entry['state']}: {entry['url']}")


def _listed_in(files: tuple[BinaryIO, ...]) -> list[str]:
    from csi.lists.addresses import Addresses
    from csi.lists.formats import list_text

    addresses = Addresses()
    for file in files:
        addresses.add_list(list_text(file.read(), file.name))
    print_skipped(addresses.skipped)
    return list(addresses.urls)


@queue.command()
@click.argument("entry_id", metavar="ID", type=int)
@json_option
@data_option
def show(entry_id: int, as_json: bool) -> None:
    """Show one entry."""
    entry = client().queue.show(id=entry_id)
    if as_json:
        return print_json(entry)
    facts = {
        "Request": f"{entry['method']} {entry['url']}",
        "State": entry["state"] + ", unread" * entry["is_unread"],
        "Note": entry["note"],
        "Waits behind": entry["waits_behind"] and f"entry {entry['waits_behind']['id']}",
        "Title": entry["title"],
        "Queued": when_text(entry["created_at"]),
        "Progress": entry["progress_bytes"] and size_text(entry["progress_bytes"]),
        "Finished": entry["finished_at"] and when_text(entry["finished_at"]),
        "Result": entry["has_result"]
        and f"status {entry['result_status']}, {size_text(entry['result_bytes'])}",
        "Missing": " ".join(entry["missing"]),
        "Attributes": " ".join(f"{name}={value}" for name, value in entry["attributes"].items()),
    }
    click.echo("\n".join(f"{name + ':':14}{printable(fact)}" for name, fact in facts.items() if fact))


def _add_changing_command(name: str, call: str, done: str, summary: str) -> None:
    @queue.command(name, help=summary)
    @click.argument("ids", nargs=-1, type=int)
    @click.option("--all", "is_all", is_flag=True, help="Every entry.")
    @data_option
    def command(ids: tuple[int, ...], is_all: bool) -> None:
        if bool(ids) == is_all:
            raise UserError("Give either the ids of entries, or --all.")
        count = client().call(f"queue.{call}", ids=ids or None)
        click.echo(f"{count_text(count, 'entry', 'entries')} {done}.")


_add_changing_command("hold", "hold", "held", "Keep entries from going until they are released.")
_add_changing_command("release", "release", "released", "Let held entries go.")
_add_changing_command("front", "front", "moved to the front", "Make entries go before the others.")
_add_changing_command("retry", "retry", "being tried now", "Try waiting or failed entries now.")
_add_changing_command("read", "mark_read", "marked as read", "Mark results as read.")
_add_changing_command("delete", "delete", "deleted", "Delete entries with their results.")


@queue.command()
@click.argument("entry_id", metavar="ID", type=int)
@click.argument("place", default=".")
@data_option
def save(entry_id: int, place: str) -> None:
    """Save a result to a file, into a folder under its own name, or to - for standard output."""
    _download("queue.result", entry_id, place)


@queue.command()
@click.argument("entry_id", metavar="ID", type=int)
@click.argument("place", default="-")
@always_json_option
@data_option
def export(entry_id: int, place: str) -> None:
    """Write out a request, with all that was typed in it, as JSON."""
    _download("forms.export", entry_id, place)


def _download(call: str, entry_id: int, place: str) -> None:
    if path := client().download(call, target_of(place), id=entry_id):
        click.echo(f"Saved {path}.")


@queue.command("set")
@click.argument("ids", nargs=-1, type=int)
@_attribute_options
@click.option("--defaults", is_flag=True, help="Drop the attributes that are not given.")
@click.option("--hold-new/--no-hold-new", "holds_new", default=None, help="Hold all new requests.")
@click.option("--hold-forms/--no-hold-forms", "holds_forms", default=None, help="Hold new forms.")
@_refresh_option
@data_option
def set_attributes(ids: tuple[int, ...], defaults: bool, which: str | None, **options: Any) -> None:
    """Set how these entries are handled or, with no ids, how the queue handles all."""
    refuse_together("IDS", "--refreshes", "--hold-new", "--hold-forms")
    refuse_together("--refreshes", "--hold-new", "--hold-forms")
    if not defaults and not given(options):
        raise click.UsageError("Give something to set, such as --images tiny.")
    calls, holds = client().queue, {name: options.pop(name) for name in ("holds_new", "holds_forms")}

    def changed(record: dict[str, Any]) -> dict[str, Any]:
        return ({} if defaults else record["attributes"]) | given(options)

    if ids:
        entries = [calls.show(id=entry_id) for entry_id in dict.fromkeys(ids)]
        count = sum(calls.set_attributes(ids=[each["id"]], attributes=changed(each)) for each in entries)
        remark = " One that is done stays as it is." if count < len(entries) else ""
        click.echo(f"{count_text(count, 'entry', 'entries')} changed.{remark}")
    else:
        which = which or "main"
        calls.configure(queue=which, attributes=changed(calls.summary(queue=which)), **holds)
        click.echo("Saved.")
