"""Commands about shipped queries."""

from typing import Any, BinaryIO

import click

from artour.commands.asking import failure_lines, run_job, run_options
from artour.commands.common import client, print_json, print_table, printable, text_of
from artour.commands.options import Group, data_option, json_option
from csi.errors import UserError
from csi.wording import when_text


@click.group(cls=Group)
@data_option
def query() -> None:
    """Have the wired side follow links, and send back only what it finds."""


@query.command()
@click.argument("file", type=click.File("rb"))
@run_options
def run(file: BinaryIO, **options: Any) -> None:
    """Run the query in FILE, wait for its answer and print it."""
    _run(text_of(file), **options)


@query.command()
@click.argument("words")
@click.argument("url")
@click.option("--within", default=2, show_default=True, metavar="N", help="How many links away to look.")
@click.option("--any-host", is_flag=True, help="Follow links to other hosts too.")
@run_options
def find(words: str, url: str, within: int, any_host: bool, **options: Any) -> None:
    """Find the pages with all of WORDS near URL."""
    _run(client().query.write(words=words, url=url, links=within, any_host=any_host), **options)


@query.command("list")
@json_option
@data_option
def list_queries(as_json: bool) -> None:
    """List the queries."""
    queries = client().query.all()
    if as_json:
        return print_json(queries)
    rows = [(q["id"], q["state"], when_text(q["created_at"]), q["name"], q["note"]) for q in queries]
    print_table(
        ("ID", "STATE", "ASKED", "QUERY", "NOTE"), rows, "No queries yet. `artour query run` asks one."
    )


@query.command()
@click.argument("id", type=int)
@json_option
@data_option
def show(id: int, as_json: bool) -> None:
    """Print a query's answer."""
    _print(client().query.show(id=id), as_json)


@query.command()
@click.argument("id", type=int)
@data_option
def delete(id: int) -> None:
    """Cancel a query, or delete its answer."""
    client().query.delete(id=id)
    click.echo(f"Deleted query {id}.")


def _run(text: str, saved: bool, no_wait: bool, as_json: bool, **limits: float | None) -> None:
    _print(run_job(client().query, no_wait, limits, text=text, saved=saved), as_json)


def _print(shown: dict[str, Any], as_json: bool) -> None:
    if as_json:
        print_json(shown)
    elif answer := shown["answer"]:
        click.echo("\n".join(map(printable, [*_tree_lines(answer), shown["note"], *failure_lines(answer)])))
    elif shown["state"] != "failed":
        number = shown["id"]
        click.echo(
            f"Query {number} is in the queue. `artour query show {number}` prints its answer when it comes."
        )
    if shown["state"] == "failed":
        raise UserError(shown["note"])


def _tree_lines(answer: dict[str, Any]) -> list[str]:
    lines = []
    for page in answer["pages"]:
        indent = "  " * page["depth"]
        lines.append(f"{indent}{'*' if page['is_found'] else '-'} {page['title']} <{page['url']}>")
        lines += [f"{indent}  | {' > '.join([*hit['under'], hit['text']])}" for hit in page["hits"]]
        if more := page["hit_count"] - len(page["hits"]):
            lines.append(f"{indent}  | and {more:,} more")
    return lines
