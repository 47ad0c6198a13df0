"""What the commands share in reading their options. None that was given may be ignored without a word."""

from collections import Counter
from collections.abc import Callable
from typing import Any

import click
from click.core import ParameterSource

type Decorator = Callable[[Any], Any]


class Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Of an option that is given twice, click would keep the last value and drop the first."""
        for option, count in Counter(self.make_parser(ctx).parse_args([*args])[2]).items():
            may_repeat = not isinstance(option, click.Option) or option.multiple
            if count > 1 and not may_repeat:
                raise click.UsageError(f"Give {' or '.join(option.opts + option.secondary_opts)} once.", ctx)
        return super().parse_args(ctx, args)


class Group(click.Group):
    command_class = Command


def _remember_data(context: click.Context, _: click.Parameter, values: tuple[str, ...]) -> None:
    """It may stand before or after any word of a command, as long as it names one directory."""
    for value in values:
        if context.meta.setdefault("data", value) != value:
            raise click.UsageError("--data names two directories. Give one.", context)


data_option = click.option(
    "--data",
    metavar="DIR",
    multiple=True,
    expose_value=False,
    callback=_remember_data,
    help="The data directory.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
always_json_option = click.option(
    "--json", is_flag=True, expose_value=False, help="Print JSON, as it always does."
)


def stacked(*options: Decorator) -> Decorator:
    """One decorator for options that several commands have, in the order of their help."""

    def decorate(command: Any) -> Any:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def given(options: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in options.items() if value not in (None, ())}


def refuse_together(name: str, *others: str) -> None:
    """Each is an option's flag, or an argument's name in capitals."""
    for other in others if is_given(name) else ():
        if is_given(other):
            raise click.UsageError(f"{name} does not go with {other}. Leave one of them out.")


def refuse_without(name: str, needed: str) -> None:
    if is_given(name) and not is_given(needed):
        raise click.UsageError(f"{name} does nothing without {needed}.")


def is_given(name: str) -> bool:
    context = click.get_current_context()
    return any(
        context.get_parameter_source(str(each.name)) is ParameterSource.COMMANDLINE
        for each in context.command.params
        if name in (*each.opts, str(each.name).upper())
    )
