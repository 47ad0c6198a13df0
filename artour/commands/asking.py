"""What the commands for queries and recipes share."""

from collections.abc import Callable
from typing import Any

import click

from artour.commands.common import data_option, json_option


def run_options(command: Callable[..., None]) -> Callable[..., None]:
    for option in (
        data_option,
        json_option,
        click.option("--no-wait", is_flag=True, help="Queue it, and return at once."),
        click.option("--max-seconds", "seconds", type=float, help="Stop after this long. [default: 900]"),
        click.option(
            "--max-mb", "megabytes", type=float, help="Stop after reading this much. [default: 200]"
        ),
        click.option("--max-pages", "pages", type=int, help="Stop at this many pages. [default: 1000]"),
        click.option("--saved", is_flag=True, help="Read only the pages saved on this laptop."),
    ):
        command = option(command)
    return command


def run_job(calls: Any, no_wait: bool, limits: dict[str, float | None], **arguments: Any) -> Any:
    """Returns the job as shown. Limits that were not given keep their defaults."""
    given = {key: value for key, value in limits.items() if value is not None}
    number = calls.run(limits=given, **arguments)["id"]
    return (calls.show if no_wait else calls.wait)(id=number)


def failure_lines(answer: dict[str, Any]) -> list[str]:
    lines = [f"Not read: {url}: {cause}" for url, cause in answer["failures"]]
    more = answer["failure_count"] - len(lines)
    return lines + [f"Not read: {more:,} more."] * (more > 0)
