"""Commands about watches."""

import os
from typing import Any, BinaryIO

import click

from artour.commands.common import client, print_json, print_table, printable, text_of
from artour.commands.options import Group, data_option, given, json_option, stacked
from artour.commands.pausing import add_pausing
from artour_core.runtime.toml_text import tables_in
from csi.errors import UserError
from csi.wording import ago_text, count_text, when_text

_TEXT_LINES = 12
_GO_WITHOUT_SAYING = [("match", "any"), ("parts", "none"), ("zone", "UTC"), ("actions", [{"do": "notify"}])]
_MARKS = {-1: ("[-{}-]", "red"), 0: ("{}", None), 1: ("{{+{}+}}", "green")}


_term_options = stacked(
    click.option("--every", metavar="INTERVAL", help="How often to look, as in 30m or 1d. [default: 10m]"),
    click.option("--select", metavar="CSS", help="Watch only what this selector picks."),
    click.option("--xpath", metavar="XPATH", help="Or what this XPath picks."),
    click.option("--json-path", metavar="PATH", help="Or what this JSON path picks, as in $.items[*].title."),
    click.option("--ignore", metavar="REGEX", multiple=True, help="Leave out text that matches. Repeatable."),
    click.option(
        "--when",
        metavar="CONDITION",
        multiple=True,
        help="changed, modified, moved, 'appears TEXT', 'goes TEXT', 'contains TEXT', 'below N', 'above N', "
        "'changes by N', 'changes by N%', 'size 1k..2M', exists, "
        "accessible, readable, writable or executable, perhaps after 'not'. Repeatable. [default: changed]",
    ),
    click.option(
        "--match",
        type=click.Choice(["any", "all"]),
        help="How many conditions must hold. [default: any]",
    ),
    click.option(
        "--parts",
        type=click.Choice(["none", "embeds", "links"]),
        help="Watch its images, styles and scripts too, or report its links that break or move.",
    ),
    click.option("--recursive/--no-recursive", default=None, help="Include a folder's folders."),
    click.option(
        "--save/--no-save",
        default=None,
        help="Keep the saved copy current. [default: if there is one]",
    ),
    click.option("--priority", type=int, help="From -10 to 10. Higher ones are looked at first."),
    click.option("--poll-hours", metavar="HH:MM-HH:MM", help="Look only between these times."),
    click.option("--notify-hours", metavar="HH:MM-HH:MM", help="Keep notices back until these times."),
    click.option("--zone", metavar="NAME", help="Their time zone. [default: this computer's]"),
    click.option(
        "--notify",
        metavar="WAY",
        multiple=True,
        help="link, request, a webhook's URL or mailto:ADDRESS. Repeatable. [default: link]",
    ),
    click.option(
        "--holds",
        metavar="PART",
        multiple=True,
        help="What a notice holds: reason, difference, text, size or modified. Repeatable. [default: difference]",
    ),
    click.option(
        "--terms", "file", type=click.File("rb"), help="A TOML file of terms, which can hold actions."
    ),
    json_option,
    data_option,
)


@click.group(cls=Group)
@data_option
def watch() -> None:
    """Have the wired side look for changes, so that only changes cross the link."""


@watch.command()
@click.argument("url", default="")
@click.option("--package", default="", metavar="NAME", help="Watch this package's pages, in place of a URL.")
@click.option("--on-server", is_flag=True, help="The path is one on the SSI's machine.")
@_term_options
def add(url: str, package: str, on_server: bool, as_json: bool, **options: Any) -> None:
    """Watch the page at URL, or a file or folder."""
    # A folder that wget made is named like its site, so a folder with a dot in its name is taken for the site.
    first = url.partition("/")[0]
    is_path = url.startswith(".") or os.path.isfile(first) or ("." not in first and os.path.isdir(first))
    url = os.path.abspath(url) if is_path and not on_server else url
    added = client().watch.add(url=url, package=package, on_server=on_server, terms=_terms(**options))
    _say(added, as_json, "is added")


@watch.command()
@click.argument("id", type=int)
@_term_options
def update(id: int, as_json: bool, **options: Any) -> None:
    """Change the terms that are given. An empty value restores the default."""
    if not (terms := _terms(**options)):
        raise click.UsageError("Give a term to change, such as --every 1h.")
    _say(client().watch.update(id=id, terms=terms), as_json, "is changed")


@watch.command("list")
@json_option
@data_option
def list_watches(as_json: bool) -> None:
    """List the watches."""
    watches = client().watch.all()
    if as_json:
        return print_json(watches)
    rows = [
        (
            w["id"],
            w["health"],
            w["terms"]["every"],
            w["changes"],
            when_text(w["changed_at"]),
            w["url"],
            _note(w),
        )
        for w in watches
    ]
    headings = "ID", "HEALTH", "EVERY", "CHANGES", "LAST CHANGE", "URL", "NOTE"
    print_table(headings, rows, "No watches yet. `artour watch add URL` makes one.")


@watch.command()
@click.argument("id", type=int)
@click.option(
    "--last",
    type=click.IntRange(0),
    default=3,
    show_default=True,
    metavar="N",
    help="How much of its history to show.",
)
@json_option
@data_option
def show(id: int, last: int, as_json: bool) -> None:
    """Print a watch's terms and its latest changes."""
    _print(client().watch.show(id=id, limit=last), as_json)


@watch.command()
@click.argument("id", type=int)
@json_option
@data_option
def check(id: int, as_json: bool) -> None:
    """Have it looked at now, and fetch any news that was being kept."""
    shown = client().watch.check(id=id)
    if not shown["is_answered"]:
        click.echo("The request is saved, and has no answer yet. This is what was known before.", err=True)
    _print(shown | {"history": shown["history"][:1]}, as_json)


@watch.command()
@click.argument("id", type=int)
@data_option
def acknowledge(id: int) -> None:
    """End reminders that repeat until they are acknowledged."""
    client().watch.acknowledge(id=id)
    click.echo(f"Acknowledged watch {id}.")


@watch.command()
@click.argument("ids", type=int, nargs=-1, required=True)
@data_option
def delete(ids: tuple[int, ...]) -> None:
    """Delete watches, with their history."""
    for number in dict.fromkeys(ids):
        client().watch.delete(id=number)
        click.echo(f"Deleted watch {number}.")


add_pausing(watch, "watch", click.argument("id", type=int))


def _terms(file: BinaryIO | None, **options: Any) -> dict[str, Any]:
    terms = {}
    if file:
        try:
            typed = tables_in(text_of(file).replace("\r\n", "\n").replace("\r", "\n"))
        except ValueError as error:
            raise UserError(f"Cannot read {file.name}: {error} It must be TOML.") from None
        terms = {key.lower().replace("-", "_"): value for key, value in typed.items()}
    return terms | {key: None if value in ("", ("",)) else value for key, value in given(options).items()}


def _say(record: dict[str, Any], as_json: bool, what: str) -> None:
    if as_json:
        return print_json(record)
    pending = " It takes effect when the server can be reached." * record["is_pending"]
    subject = record["name"] if record["pages"] > 1 else record["url"]
    click.echo(
        printable(f"Watch {record['id']} {what}: {subject}, every {record['terms']['every']}.{pending}")
    )


def _note(shown: dict[str, Any]) -> str:
    held_up = shown["news_awaits"] and f"Any news is waiting for {shown['news_awaits']}."
    return " ".join(filter(None, (shown["problem"], held_up)))


def _print(shown: dict[str, Any], as_json: bool) -> None:
    if as_json:
        return print_json(shown)
    terms = {
        key: each for key, each in shown["terms"].items() if each and (key, each) not in _GO_WITHOUT_SAYING
    }
    lines = [
        f"Watch {shown['id']}: {shown['name']}",
        shown["url"] if shown["url"] != shown["name"] else "",
        f"Health: {shown['health']}. {_note(shown)}".strip(),
        f"{count_text(shown['changes'], 'change')}. Last heard of: {ago_text(shown['checked_at'])}.",
        *(
            f"  {key}: {'; '.join(map(str, each)) if isinstance(each, list) else each}"
            for key, each in terms.items()
        ),
    ]
    click.echo("\n".join(map(printable, filter(None, lines))))
    if shown["text"] is not None and (not shown["history"] or "changed" not in shown["terms"]["when"]):
        text = shown["text"].splitlines() or ["(The part that is watched is empty.)"]
        more = [f"… and {count_text(len(text) - _TEXT_LINES, 'more line')}"] * (len(text) > _TEXT_LINES)
        click.echo("\n".join(map(printable, ["", *text[:_TEXT_LINES], *more])))
    for entry in shown["history"]:
        click.secho(f"\n{when_text(entry['at'])}  {printable(' '.join(entry['notices']))}", bold=True)
        for passage in entry["difference"]:
            click.echo("".join(_marked(kind, text) for kind, text in passage) + "\n")
        for version in entry["passed"]:
            until = f" until {when_text(version['until'])}" if version["until"] else ""
            click.echo(f"At {when_text(version['at'])}{until} it {'said' if version['said'] else 'lacked'}:")
            click.echo("\n".join(f"  {printable(line)}" for line in version["said"] or version["lacked"]))


def _marked(kind: int, text: str) -> str:
    form, colour = _MARKS[kind]
    lines = (printable(line) for line in text.split("\n"))
    return "\n".join(line and click.style(form.format(line), fg=colour) for line in lines)
