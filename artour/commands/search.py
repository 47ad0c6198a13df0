"""The command that searches."""

import datetime
from typing import Any

import click

from artour.commands.common import client, data_option, json_option, print_json, printable

_DAY = click.DateTime(["%Y-%m-%d"])


@click.command(context_settings={"ignore_unknown_options": True})
@click.argument("words", nargs=-1, type=click.UNPROCESSED)
@click.option("--site", "sites", multiple=True, metavar="HOST", help="Only pages of this site.")
@click.option("--after", type=_DAY, metavar="YYYY-MM-DD", help="Only pages from this day or later.")
@click.option("--before", type=_DAY, metavar="YYYY-MM-DD", help="Only pages from before this day.")
@click.option(
    "--limit", type=click.IntRange(1, 1000), default=10, show_default=True, help="How many to show."
)
@json_option
@data_option
def search(
    words: tuple[str, ...],
    sites: tuple[str, ...],
    after: datetime.datetime | None,
    before: datetime.datetime | None,
    limit: int,
    as_json: bool,
) -> None:
    """Search the saved pages. Put a phrase in double quotes: '"spring tide"'."""
    days = [f"{key}:{day.date()}" for key, day in (("after", after), ("before", before)) if day]
    text = " ".join([*(f"site:{site}" for site in sites), *days, *words]).encode(errors="replace").decode()
    hits = client().call("search.saved", text=text, limit=limit)
    if as_json:
        return print_json(hits)
    click.echo("\n\n".join(map(_lines_of, hits)) or "Nothing was found.")


def _lines_of(hit: dict[str, Any]) -> str:
    heading = click.style(printable(hit["title"] or hit["url"]), bold=True)
    return "\n  ".join([heading, *(printable(hit[key]) for key in ("url", "snippet") if hit[key])])


COMMANDS = [search]
