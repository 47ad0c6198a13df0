"""The command that searches."""

import datetime
import re
import time
from pathlib import Path
from typing import Any

import click

from artour.commands.common import client, print_json, printable
from artour.commands.options import Command, data_option, json_option, refuse_together, refuse_without
from csi.errors import UserError
from csi.wording import ago_text

_QUEUED = "There is no link, so the search is queued. Once the queue shows it as done, run this again for its answer."
_OLD_S = 60
_DAY = click.DateTime(["%Y-%m-%d"])


def _checked_words(context: click.Context, _: click.Parameter, words: tuple[str, ...]) -> tuple[str, ...]:
    """A word may start with one dash, so click does not know -h here, and leaves mistyped options among them."""
    if "-h" in words:
        click.echo(context.get_help())
        context.exit()
    if unknown := next((word for word in words if re.fullmatch(r"--[a-z]\S*", word)), None):
        raise click.NoSuchOption(unknown)
    return words


@click.command(
    cls=Command, context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]}
)
@click.argument("words", nargs=-1, type=click.UNPROCESSED, callback=_checked_words)
@click.option("--site", "sites", multiple=True, metavar="HOST", help="Only pages of this site.")
@click.option("--after", type=_DAY, metavar="YYYY-MM-DD", help="Only pages from this day or later.")
@click.option("--before", type=_DAY, metavar="YYYY-MM-DD", help="Only pages from before this day.")
@click.option(
    "--limit", type=click.IntRange(1, 1000), help="How many to show: 10 hits, or 50 links, if not given."
)
@click.option("--remote", is_flag=True, help="Search the server's views, not the saved pages.")
@click.option("--view", default="", metavar="NAME", help="Remote, in this view only.")
@click.option("--near", metavar="URL", help="Remote, within --depth links of this page.")
@click.option("--depth", type=click.IntRange(0, 100), default=2, show_default=True, help="For --near.")
@click.option(
    "--scope", type=click.Path(path_type=Path), metavar="FILE", help="Remote, in the scope that a file gives."
)
@click.option("--links", metavar="URL", help="List this page's links, as the server knows them.")
@json_option
@data_option
def search(
    words: tuple[str, ...],
    sites: tuple[str, ...],
    after: datetime.datetime | None,
    before: datetime.datetime | None,
    limit: int | None,
    remote: bool,
    view: str,
    near: str | None,
    depth: int,
    scope: Path | None,
    links: str | None,
    as_json: bool,
) -> None:
    """Search the saved pages. Put a phrase in double quotes: '"spring tide"'."""
    refuse_together("--links", "WORDS", "--site", "--after", "--before", "--view", "--near", "--scope")
    refuse_without("--depth", "--near")
    if not words and not links:
        raise click.UsageError("Give the words to find.")
    days = [f"{key}:{day.date()}" for key, day in (("after", after), ("before", before)) if day]
    text = " ".join([*(f"site:{site}" for site in sites), *days, *words]).encode(errors="replace").decode()
    calls, size = client().search, {"limit": limit} if limit else {}
    if links:
        outcome = calls.links(url=links, **size)
    elif remote or view or near or scope:
        outcome = calls.remote(text=text, view=view, scope=_scope_of(near, depth, scope), **size)
    else:
        outcome = {"state": "done", "hits": calls.saved(text=text, **size), "missing": []}
    if outcome["state"] == "failed":
        raise UserError(outcome["note"])
    for line in [*outcome["missing"], *[_QUEUED] * (outcome["state"] == "queued")]:
        click.echo(printable(line), err=True)
    if time.time() - (answered_at := outcome.get("answered_at") or time.time()) > _OLD_S:
        click.echo(f"There is no link. This answer came {ago_text(answered_at)}.", err=True)
    if as_json:
        print_json(outcome["hits"])
    elif outcome["state"] == "done":
        click.echo("\n\n".join(map(_lines_of, outcome["hits"])) or "Nothing was found.")


def _scope_of(near: str | None, depth: int, file: Path | None) -> object:
    parts: list[object] = [{"around": near, "links": depth}] if near else []
    if file:
        import msgspec

        from artour_core.jobs.view.files import read_view_file

        try:
            parts.append(msgspec.json.decode(msgspec.json.encode(read_view_file(file)[0])))
        except ValueError as error:
            raise UserError(f"{error}.") from None
    return {"all": parts} if len(parts) > 1 else next(iter(parts), None)


def _lines_of(hit: dict[str, Any]) -> str:
    heading = click.style(printable(hit["title"] or hit["url"]), bold=True)
    heading += " (on board)" * hit.get("is_on_board", False)
    below = hit["title"] and hit["url"], hit["snippet"]
    return "\n  ".join([heading, *map(printable, filter(None, below))])
