"""Runs a command in this process, which takes far less time than starting another."""

from concurrent.futures import ThreadPoolExecutor

from click.testing import CliRunner

from artour.cli import artour


def command(line, *words):
    # Playwright may have an event loop running in this thread.
    with ThreadPoolExecutor(1) as pool:
        return pool.submit(CliRunner().invoke, artour, [*line.split(), *map(str, words)]).result()
