"""The commands that pause and resume a schedule, which are the same for each kind of job."""

from collections.abc import Callable
from typing import Any

import click

from artour.commands.common import client, printable
from artour.commands.options import data_option


def add_pausing(group: click.Group, kind: str, argument: Callable[[Any], Any]) -> None:
    """`argument` names the job, under the name that the calls give it."""

    def add(verb: str, summary: str) -> None:
        @group.command(verb, help=summary)
        @argument
        @data_option
        def command(**named: object) -> None:
            client().call(f"{kind}.{verb}", **named)
            job = printable(*named.values())
            click.echo(
                f"{verb.capitalize()}d {kind} {job}. The server hears of it as soon as there is a link."
            )

    add("pause", f"Rest a {kind}'s schedule. It keeps what it has, and still runs when you ask.")
    add("resume", f"Let a paused {kind} go on.")
