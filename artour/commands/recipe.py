"""Commands about recipes."""

import io
import sys
from pathlib import Path
from typing import Any, BinaryIO

import click

from artour.commands.asking import failure_lines, run_job, run_options
from artour.commands.common import client, print_json, print_table, printable, text_of
from artour.commands.options import Group, data_option, json_option, refuse_together, stacked
from artour.commands.pausing import add_pausing
from csi.errors import UserError
from csi.recipes.parameters import parameters_of
from csi.wording import count_text, when_text

_CELL_CHARS = 60
_TRIAL_ROWS = 10

parameters_argument = click.argument(
    "parameters", nargs=-1, metavar="[NAME=VALUE]...", callback=lambda _, __, pairs: parameters_of(pairs)
)


output_options = stacked(
    click.option("--csv", "as_csv", is_flag=True, help="Print CSV."),
    click.option(
        "--files",
        "folder",
        type=click.Path(file_okay=False, path_type=Path),
        help="Copy its downloads into this folder.",
    ),
)


@click.group(cls=Group)
@data_option
def recipe() -> None:
    """Have the wired side read pages, and send back a table of what you asked for."""


@recipe.command()
@click.argument("file", type=click.File("rb"))
@parameters_argument
@output_options
@run_options
def run(
    file: BinaryIO,
    parameters: dict[str, list[str]],
    saved: bool,
    no_wait: bool,
    as_json: bool,
    as_csv: bool,
    folder: Path | None,
    **limits: float | None,
) -> None:
    """Run the recipe in FILE, wait for its rows and print them."""
    refuse_together("--csv", "--json")
    refuse_together("--no-wait", "--csv", "--files")
    shown = run_job(client().recipe, no_wait, limits, text=text_of(file), parameters=parameters, saved=saved)
    _print(shown, as_json, as_csv, folder)


@recipe.command("try")
@click.argument("file", type=click.File("rb"))
@parameters_argument
@json_option
@data_option
def try_recipe(file: BinaryIO, parameters: dict[str, list[str]], as_json: bool) -> None:
    """Show what each query in FILE matches in the saved pages. It uses no link."""
    trial = client().recipe.trial(text=text_of(file), parameters=parameters)
    outcome, rows = trial["outcome"], trial["rows"]
    if as_json:
        return print_json(trial)
    if not outcome["read_count"] and outcome["failures"]:
        url, cause = outcome["failures"][0]
        raise UserError(f"{url}: {cause} `artour queue add {url}` fetches it.")
    matches = [
        (key, f"{found['count']:,}", " | ".join(map(_clipped, found["samples"])))
        for key, found in trial["matches"].items()
    ]
    print_table(("QUERY", "MATCHES", "THE FIRST"), matches, "")
    click.echo()
    _print_rows(trial["columns"], rows[:_TRIAL_ROWS])
    shown = f" The first {_TRIAL_ROWS} are shown." * (len(rows) > _TRIAL_ROWS)
    counts = f"{count_text(len(rows), 'row')} from {count_text(outcome['read_count'], 'saved page')}.{shown}"
    _remark(f"{counts} {outcome['cut_short']}".strip(), *failure_lines(outcome))


@recipe.command()
@click.argument("url")
@click.option("--saved", is_flag=True, help="Read the copy saved on this laptop.")
@json_option
@data_option
def read(url: str, saved: bool, as_json: bool) -> None:
    """Print the page at URL as readable text."""
    calls = client().recipe
    shown = calls.wait(id=calls.readable(url=url, saved=saved)["id"])
    if as_json or not shown["rows"]:
        return _print(shown, as_json, False, None)
    text = "\n\n".join(filter(None, shown["rows"][0]["cells"].values()))
    click.echo("\n".join(map(printable, text.splitlines())))


@recipe.command("list")
@json_option
@data_option
def list_recipes(as_json: bool) -> None:
    """List the recipes."""
    recipes = client().recipe.all()
    if as_json:
        return print_json(recipes)
    rows = [
        (
            r["id"],
            r["state"] + ", paused" * r["is_paused"],
            when_text(r["created_at"]),
            r["row_count"],
            r["name"],
            r["note"],
        )
        for r in recipes
    ]
    print_table(
        ("ID", "STATE", "ADDED", "ROWS", "RECIPE", "NOTE"),
        rows,
        "No recipes yet. `artour recipe run` adds one.",
    )


@recipe.command()
@click.argument("id", type=int)
@output_options
@json_option
@data_option
def show(id: int, as_json: bool, as_csv: bool, folder: Path | None) -> None:
    """Print a recipe's rows."""
    refuse_together("--csv", "--json")
    _print(client().recipe.show(id=id), as_json, as_csv, folder)


@recipe.command()
@click.argument("id", type=int)
@output_options
@json_option
@data_option
def again(id: int, as_json: bool, as_csv: bool, folder: Path | None) -> None:
    """Run a recipe again now."""
    refuse_together("--csv", "--json")
    calls = client().recipe
    _print(calls.wait(id=calls.again(id=id)["id"]), as_json, as_csv, folder)


@recipe.command()
@click.argument("id", type=int)
@click.argument("file", type=click.File("rb"))
@parameters_argument
@click.option("--drop-columns", is_flag=True, help="Let its rows lose the columns that FILE lacks.")
@output_options
@json_option
@data_option
def edit(
    id: int,
    file: BinaryIO,
    parameters: dict[str, list[str]],
    drop_columns: bool,
    as_json: bool,
    as_csv: bool,
    folder: Path | None,
) -> None:
    """Give a recipe the text in FILE, and run it. With no parameters given, it keeps its own."""
    refuse_together("--csv", "--json")
    calls = client().recipe
    calls.edit(id=id, text=text_of(file), parameters=parameters or None, drop_columns=drop_columns)
    _print(calls.wait(id=id), as_json, as_csv, folder)


@recipe.command()
@click.argument("id", type=int)
@data_option
def delete(id: int) -> None:
    """Cancel a recipe, and delete its rows and files."""
    client().recipe.delete(id=id)
    click.echo(f"Deleted recipe {id}.")


add_pausing(recipe, "recipe", click.argument("id", type=int))


def _print(shown: dict[str, Any], as_json: bool, as_csv: bool, folder: Path | None) -> None:
    """Only the table goes to standard output."""
    number, outcome, state = shown["id"], shown["outcome"], shown["state"]
    has_failed = state == "failed"
    has_table = shown["rows"] or (outcome and not has_failed)
    if as_json:
        print_json(shown)
    elif has_table and as_csv:
        client().download("recipe.export", sys.stdout.buffer, id=number)
    elif has_table:
        _print_rows(shown["columns"], [row["cells"] for row in shown["rows"]])
    if has_table and folder:
        if not shown["downloads"]:
            _remark("This recipe downloads nothing, so there are no files to copy.")
        _copy_files(shown, folder)
    if has_failed:
        raise UserError(shown["note"])
    if state != "done":
        _remark(
            f"Recipe {number} is in the queue. `artour recipe show {number}` prints its rows when they come."
        )
    elif not as_json:
        unmatched = [f"Matched nothing: {key}" for key in outcome["unmatched"]]
        _remark(f"Recipe {number}: {shown['note']}", *unmatched, *failure_lines(outcome))


def _print_rows(columns: list[str], rows: list[dict[str, str]]) -> None:
    """The last column has nothing to keep in line, so it is whole."""
    lines = [[*map(_clipped, cells[:-1]), cells[-1]] for cells in ([*row.values()] for row in rows)]
    print_table([printable(name.upper()) for name in columns], lines, "No rows.")


def _clipped(text: str) -> str:
    return text if len(text) <= _CELL_CHARS else f"{text[: _CELL_CHARS - 1]}…"


def _remark(*lines: str) -> None:
    click.echo("\n".join(map(printable, lines)), err=True)


def _copy_files(shown: dict[str, Any], folder: Path) -> None:
    """What an earlier call copied is passed over, and no other file is replaced."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for name in shown["files"]:
            if (path := folder / name).is_file():
                client().download("recipe.file", ours := io.BytesIO(), id=shown["id"], name=name)
                if ours.getvalue() != path.read_bytes():
                    _remark(f"Not copied: there is another file at {path}.")
            else:
                client().download("recipe.file", path, id=shown["id"], name=name)
    except OSError as error:
        raise UserError(f"Cannot use {folder}: {str(error.strerror).lower()}. Name another place.") from None
