"""Commands about what the link costs: the meter, profiles, and sync and hang up."""

import time
from typing import Any

import click

from artour.commands.common import client, print_json, print_table, printable
from artour.commands.options import Command, Group, data_option, json_option
from csi.wording import size_text

_LOOK_S = 0.25
_PROGRESS_EVERY_S = 5
_PROFILE_COLUMNS = (
    "name",
    "metered",
    "images",
    "pages",
    "push",
    "hold_queue",
    "ask_above_mb",
    "price_per_mb",
    "budget_mb",
    "budget_money",
)


@click.command(cls=Command)
@click.option("--days", type=int, default=30, show_default=True, help="How far back to look.")
@click.option("--allow", "more_mb", type=float, metavar="MB", help="Let this much cross past the budget.")
@json_option
@data_option
def meter(days: int, more_mb: float | None, as_json: bool) -> None:
    """Show bytes and money by day and site, against an estimate for the browser alone."""
    if more_mb is not None:
        client().call("meter.allow_more", mb=more_mb)
    report = client().call("meter.report", days=days)
    if as_json:
        return print_json(report)
    if not report["total"]["spent_bytes"]:
        return click.echo("Nothing was spent in this time. The meter counts the link to a paired server.")
    used = [day for day in report["days"] if day["spent_bytes"]]
    for key, rows in (("day", [*used, {"day": "total", **report["total"]}]), ("site", report["sites"])):
        print_table([key.upper(), "SPENT", "ALONE (ESTIMATE)", "COST"], (_line(key, row) for row in rows), "")
        click.echo()
    for each in report["unattended"]:
        click.echo(
            printable(f"Unattended: {each['site']} spends {size_text(each['bytes_per_minute'])} a minute.")
        )
    budget = report["budget"]
    share = f"{int(budget['share'] * 100)}% of the {budget['period']}'s budget is spent."
    has_budget = budget["mb"] or budget["money"]
    click.echo(
        f"Profile: {report['profile']}. {budget['warning'] or (share if has_budget else 'No budget.')}"
    )


def _line(key: str, row: dict[str, Any]) -> list[str]:
    return [
        row[key],
        size_text(row["spent_bytes"]),
        size_text(row["alone_bytes"]),
        f"{row['spent_money']:,.2f}",
    ]


@click.group(cls=Group)
@data_option
def profile() -> None:
    """Choose how sparing to be on this link, and say what it costs."""


@profile.command("list")
@json_option
@data_option
def list_profiles(as_json: bool) -> None:
    """Show the profiles. A star marks the one in use."""
    profiles = client().call("profiles.all")
    if as_json:
        return print_json(profiles)
    rows = (
        ["*" if each["in_use"] else "", *(_cell(each, key) for key in _PROFILE_COLUMNS)] for each in profiles
    )
    print_table(["", *map(str.upper, _PROFILE_COLUMNS)], rows, "")


def _cell(profile: dict[str, Any], key: str) -> str:
    if isinstance(value := profile[key], bool):
        return "yes" if value else "no"
    if not value or (key == "ask_above_mb" and not profile["metered"]):
        return "-"
    return value if isinstance(value, str) else f"{value:.12g}"


@profile.command()
@click.argument("name")
@data_option
def use(name: str) -> None:
    """Switch to a profile, and make it the one for this network."""
    client().call("profiles.use", name=name)
    click.echo(f"The profile is now {name}.")


@profile.command()
@click.argument("name")
@data_option
def delete(name: str) -> None:
    """Delete a profile of your own, or put a built-in one back to its defaults."""
    client().call("profiles.delete", name=name)
    click.echo(f"Your settings for {name} are deleted.")


@profile.command("set")
@click.argument("name")
@click.argument("values", metavar="KEY=VALUE...", nargs=-1, required=True)
@data_option
def set_profile(name: str, values: tuple[str, ...]) -> None:
    """Change a profile or make one, as in `set satellite price_per_mb=6.5 budget_mb=50`."""
    if bad := [each for each in values if "=" not in each]:
        raise click.UsageError(f"{bad[0]!r} is not KEY=VALUE. Write it like price_per_mb=6.5.")
    client().call("profiles.set", name=name, values=dict(each.split("=", 1) for each in values))
    click.echo(f"The profile {name} is saved.")


@click.command(cls=Command)
@json_option
@data_option
def sync(as_json: bool) -> None:
    """Connect, drain the queue and hang up. The exit status is 1 if something could not go."""
    call, said, said_at = client().call, None, 0.0
    call("sync.start")
    try:
        while (now := call("sync.progress"))["state"] == "running":
            news = now["note"], now["waiting"]
            if news != said or time.monotonic() - said_at > _PROGRESS_EVERY_S:
                counts = (
                    f"{now['finished']} finished, {now['waiting']} to go, {size_text(now['bytes'])} so far."
                )
                click.echo(printable(f"{now['note']} {counts}"), err=True)
                said, said_at = news, time.monotonic()
            time.sleep(_LOOK_S)
    except KeyboardInterrupt:
        call("sync.stop")
        raise
    if as_json:
        print_json(now)
    else:
        click.echo(printable(f"{now['note']} {now['finished']} finished, in {size_text(now['bytes'])}."))
    click.get_current_context().exit(now["state"] != "done")
