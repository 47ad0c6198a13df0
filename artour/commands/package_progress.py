"""Follows a package in the terminal until it is on board, asks its questions, and says how it ended."""

import shlex
import subprocess
import sys
import time
from collections.abc import Callable
from typing import Any

import click

from artour.commands.common import client, printable
from artour.commands.progress import progress_bar
from csi.errors import UserError
from csi.wording import count_text, size_text

_POLL_S = 0.2
_PROBLEMS_SHOWN = 10
_QUESTIONS = {
    "size": ("Fetch it?", "refresh {} --yes", "fetches it"),
    "loss": ("Take the site as it is now?", "approve {}", "takes the site as it is now"),
}


def wait_for(name: str, yes: bool) -> None:
    calls = client().package
    while (progress := _follow(name))["state"] == "held":
        click.echo(printable(progress["note"]), err=True)
        question, command, effect = _QUESTIONS[progress["question"]]
        is_answered = yes and progress["question"] == "size"
        if not is_answered and not (sys.stdin.isatty() and click.confirm(question, err=True)):
            command = command.format(_as_typed(name))
            raise UserError(f"It is waiting for your answer. `artour package {command}` {effect}.")
        calls.approve(name=name)
    if progress["is_busy"]:
        return click.echo(
            "It cannot be fetched now, so it is queued. `artour package list` shows how far it is."
        )
    if progress["state"] != "done":
        raise UserError(progress["note"] or "It was cancelled.")
    shown = calls.show(name=name)
    troubled = [page for page in shown["pages"] if trouble_of(page)]
    for page in troubled[:_PROBLEMS_SHOWN]:
        click.echo(printable(f"{page['url']}: {trouble_of(page)}"), err=True)
    if len(troubled) > _PROBLEMS_SHOWN:
        click.echo(f"`artour package show {_as_typed(name)}` lists all {len(troubled):,}.", err=True)
    click.echo(summary_of(shown))


def _as_typed(word: str) -> str:
    return subprocess.list2cmdline([word]) if sys.platform == "win32" else shlex.quote(word)


def _follow(name: str) -> dict[str, Any]:
    """Shows a bar until the package stops, or cannot go on. Its size is said as soon as that is known."""
    progress = _with_bar(name, lambda progress: not progress["link_bytes"])
    if progress["link_bytes"]:
        click.echo(f"It takes up to {size_text(progress['link_bytes'])} on the link.", err=True)
    return _with_bar(name, lambda progress: True) if progress["is_busy"] else progress


def _with_bar(name: str, goes_on: Callable[[dict[str, Any]], bool]) -> dict[str, Any]:
    calls = client().package
    with progress_bar(name) as bar:
        progress: dict[str, Any] = calls.progress(name=name)
        while progress["is_busy"] and progress["can_run"] and goes_on(progress):
            bar.show(progress["done"], progress["total"], progress["note"])
            time.sleep(_POLL_S)
            progress = calls.progress(name=name)
        if progress["state"] == "done":
            bar.fill()
    return progress


def trouble_of(page: dict[str, Any]) -> str:
    lacks = [f"It lacks {url}: {reason}" for url, reason in page["missing"].items()]
    more = [f"And {len(lacks) - 1} more."] * (len(lacks) > 1)
    return " ".join(filter(None, [page["problem"], *lacks[:1], *more]))


def summary_of(shown: dict[str, Any]) -> str:
    troubles = "".join(f", {shown[state]:,} {state}" for state in ("partial", "missing") if shown[state])
    text = (
        f"{shown['name']}: {count_text(shown['ready'], 'page')} ready{troubles}, {size_text(shown['size'])}."
    )
    return printable(f"{text} {shown['note']}".strip())
