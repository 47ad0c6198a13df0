"""Commands about packages."""

import os
from pathlib import Path
from typing import Any, BinaryIO

import click

from artour.commands.common import client, print_json, print_skipped, print_table, printable, target_of
from artour.commands.options import Group, data_option, given, json_option, refuse_together, stacked
from artour.commands.package_progress import summary_of, trouble_of, wait_for
from artour.commands.pausing import add_pausing
from artour.commands.progress import progress_of
from artour_core.jobs.intervals import interval_s
from csi.wording import ago_text, count_text, size_text

no_wait_option = click.option("--no-wait", is_flag=True, help="Return at once.")
yes_option = click.option("--yes", is_flag=True, help="Fetch it even if it is over its budget.")


def _interval_s(context: click.Context, parameter: click.Parameter, text: str | None) -> float | None:
    if text is None:
        return None
    if text.lower() == "never":
        return 0
    try:
        return interval_s(text)
    except ValueError as error:
        raise click.BadParameter(str(error)) from None


rule_options = stacked(
    click.option(
        "--depth", type=click.IntRange(0), help="Follow links this far. [default: 0, unless --scope is given]"
    ),
    click.option(
        "--scope",
        type=click.Choice(["path", "host", "any"]),
        help="Which links. With no --depth: all of them, or one step for any.",
    ),
    click.option(
        "--include", metavar="PATTERN", multiple=True, help="Follow only addresses with this in them."
    ),
    click.option("--exclude", metavar="PATTERN", multiple=True, help="Follow no address with this in it."),
    click.option(
        "--budget", "budget_mb", type=float, metavar="MB", help="Ask before sending more. [default: 20]"
    ),
    click.option(
        "--every",
        "every_s",
        metavar="INTERVAL",
        callback=_interval_s,
        help="Refresh it, as in 12h, 7d or never.",
    ),
    click.option(
        "--scripts", type=click.Choice(["auto", "all", "off"]), help="Which pages the SSI's Chromium loads."
    ),
    click.option("--pages", "form", type=click.Choice(["full", "lite", "text"]), help="[default: full]"),
    click.option("--max-pages", "pages", type=int, help="Stop at this many pages. [default: 5000]"),
    click.option(
        "--max-mb", "megabytes", type=float, help="Stop at this much, uncompressed. [default: 1000]"
    ),
    click.option("--max-seconds", "seconds", type=float, help="Stop after this long. [default: 3600]"),
)


@click.group(cls=Group)
@data_option
def package() -> None:
    """Named sets of pages, kept on board for use with no link."""


@package.command()
@click.argument("name")
@click.argument("urls", nargs=-1, metavar="[URL]...")
@click.option(
    "--from", "files", type=click.File("rb"), multiple=True, help="A list, bookmarks, feed or sitemap."
)
@rule_options
@click.option("--signed-in", is_flag=True, help="Fetch exactly these pages, with your cookies.")
@yes_option
@no_wait_option
@data_option
def add(
    name: str,
    urls: tuple[str, ...],
    files: tuple[BinaryIO, ...],
    signed_in: bool,
    yes: bool,
    no_wait: bool,
    **options: Any,
) -> None:
    """Make a package, or add to one, and wait until it is on board. A URL may be a feed or a sitemap."""
    from csi.lists.formats import list_text

    refuse_together("--yes", "--no-wait")
    # "bookmarks.html" would otherwise be taken for a host.
    paths = [url for url in urls if os.path.isfile(url)]
    lists = [list_text(file.read(), file.name) for file in files]
    lists += [list_text(Path(path).read_bytes(), path) for path in paths]
    urls = tuple(url for url in urls if url not in paths)
    added = client().package.add(
        name=name, urls=urls, lists=lists, rules=_rules(options), signed_in=signed_in
    )
    print_skipped(added["skipped"])
    if not no_wait:
        wait_for(name, yes)


@package.command()
@click.argument("name")
@click.option("--add", "added", metavar="URL", multiple=True, help="Add this address. Repeatable.")
@click.option("--remove", "removed", metavar="URL", multiple=True, help="Take this address out. Repeatable.")
@rule_options
@yes_option
@no_wait_option
@data_option
def edit(
    name: str, added: tuple[str, ...], removed: tuple[str, ...], yes: bool, no_wait: bool, **options: Any
) -> None:
    """Change a package's addresses or options. An empty --include or --exclude drops those patterns."""
    refuse_together("--yes", "--no-wait")
    if not (added or removed or given(options)):
        raise click.UsageError("Give something to change, such as --every 7d or --remove URL.")
    client().package.edit(name=name, rules=_rules(options), add=added, remove=removed)
    if not no_wait:
        wait_for(name, yes)


@package.command()
@click.argument("name")
@data_option
def approve(name: str) -> None:
    """Answer yes to what a package asks: to go over its budget, or to give up pages that its site has lost."""
    client().package.approve(name=name)
    wait_for(name, yes=False)


@package.command("list")
@json_option
@data_option
def list_packages(as_json: bool) -> None:
    """List the packages."""
    packages = client().package.all()
    if as_json:
        return print_json(packages)
    rows = [
        (
            each["name"],
            "recording" if each["is_recording"] else each["state"] + ", paused" * each["is_paused"],
            f"{each['ready']} of {each['ready'] + each['partial'] + each['missing']}",
            size_text(each["size"]),
            ago_text(each["saved_at"]),
            each["note"],
        )
        for each in packages
    ]
    headings = "NAME", "STATE", "READY", "SIZE", "NEWEST PAGE", "NOTE"
    print_table(headings, rows, "There is no package. `artour package add NAME URL` makes one.")


@package.command()
@click.argument("name")
@json_option
@data_option
def show(name: str, as_json: bool) -> None:
    """Say, page by page, what will work offline and what is missing."""
    shown = client().package.show(name=name)
    if as_json:
        return print_json(shown)
    rows = [(page["state"], page["url"], trouble_of(page)) for page in shown["pages"]]
    print_table(("STATE", "URL", "NOTE"), rows, "It has no page yet.")
    click.echo(summary_of(shown))


@package.command()
@click.argument("names", nargs=-1, metavar="[NAME]...")
@yes_option
@no_wait_option
@data_option
def refresh(names: tuple[str, ...], yes: bool, no_wait: bool) -> None:
    """Fetch what has changed, in these packages or in all."""
    calls = client().package
    names = names or tuple(each["name"] for each in calls.all())
    for name in names:
        is_answer = yes and calls.progress(name=name)["question"] == "size"
        (calls.approve if is_answer else calls.refresh)(name=name)
        if yes and no_wait and not is_answer:
            click.echo(
                f"{name} was not waiting for an answer, and will ask if it is over its budget.", err=True
            )
    for name in () if no_wait else names:
        wait_for(name, yes)


@package.command()
@click.argument("name", required=False)
@click.option("--stop", is_flag=True, help="Stop recording.")
@data_option
def record(name: str | None, stop: bool) -> None:
    """Add to a package the pages that you open from now on, signed in or not."""
    if not name and not stop:
        raise click.UsageError("Name the package to record into, or give --stop.")
    refuse_together("NAME", "--stop")
    client().package.record(name=name)
    click.echo("Stopped recording." if stop else "Recording. `artour package record --stop` ends it.")


@package.command()
@click.argument("name")
@click.argument("place", default=".")
@click.option("--signed-in", is_flag=True, help="Include what was fetched with your cookies.")
@data_option
def export(name: str, place: str, signed_in: bool) -> None:
    """Write a package as a WARC file, into a folder, or to - for standard output."""
    with progress_of("export", name, name):
        path = client().download("package.export", target_of(place), name=name, signed_in=signed_in)
    if path:
        click.echo(f"Wrote {path}.")
    if not signed_in and (count := client().package.show(name=name)["signed_in_files"]):
        click.echo(
            f"Left out {count_text(count, 'signed-in file')}. --signed-in includes them.", err=not path
        )


@package.command("import")
@click.argument("file", type=click.Path(exists=True, dir_okay=False, resolve_path=True, path_type=Path))
@click.option("--name", help="The package. [default: the file's name]")
@data_option
def import_file(file: Path, name: str | None) -> None:
    """Take in a WARC, WACZ or ARC file."""
    with progress_of("import", str(file), file.name):
        result = client().package.import_file(name=name, path=str(file))
    print_skipped(result["skipped"])
    pages, files = count_text(result["pages"], "page"), count_text(result["files"], "file")
    click.echo(f"Imported {pages} into {printable(result['name'])} ({files} in all).")


@package.command()
@click.argument("name")
@data_option
def delete(name: str) -> None:
    """Delete a package, with the pages that nothing else keeps."""
    client().package.delete(name=name)
    click.echo(f"Deleted {name}.")


@package.command()
@click.argument("name")
@click.option("--stop", is_flag=True, help="Make it yours alone again.")
@data_option
def share(name: str, stop: bool) -> None:
    """Mark a package as the ship's, so that everybody on this CSI can list and search it."""
    client().ship.mark(name=name, on=not stop)
    click.echo(f"{name} is {'yours alone' if stop else "the ship's"}.")


add_pausing(package, "package", click.argument("name"))


def _rules(options: dict[str, Any]) -> dict[str, Any]:
    return {
        key: [*filter(None, each)] if isinstance(each, tuple) else each
        for key, each in given(options).items()
    }
