"""What the commands for queries and recipes share."""

from typing import Any

import click

from artour.commands.options import data_option, given, json_option, stacked

run_options = stacked(
    click.option("--saved", is_flag=True, help="Read only the pages saved on this laptop."),
    click.option("--max-pages", "pages", type=int, help="Stop at this many pages. [default: 1000]"),
    click.option("--max-mb", "megabytes", type=float, help="Stop after reading this much. [default: 200]"),
    click.option("--max-seconds", "seconds", type=float, help="Stop after this long. [default: 900]"),
    click.option("--no-wait", is_flag=True, help="Queue it, and return at once."),
    json_option,
    data_option,
)


def run_job(calls: Any, no_wait: bool, limits: dict[str, float | None], **arguments: Any) -> Any:
    """Returns the job as shown. Limits that were not given keep their defaults."""
    number = calls.run(limits=given(limits), **arguments)["id"]
    return (calls.show if no_wait else calls.wait)(id=number)


def failure_lines(answer: dict[str, Any]) -> list[str]:
    lines = [f"Not read: {url}: {cause}" for url, cause in answer["failures"]]
    more = answer["failure_count"] - len(lines)
    return lines + [f"Not read: {more:,} more."] * (more > 0)
