"""Runs the work that a stream asks for."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from artour_core.runtime.tasks import Tasks
from wire_protocol.http import FetchError
from wire_protocol.messages import Failure
from wire_protocol.streams import Stream, StreamLost


def run_stream(tasks: Tasks, stream: Stream, work: Coroutine[Any, Any, None]) -> None:
    """Until it is done or the stream is lost. A fault ends that stream alone."""
    task = tasks.start(_reporting(stream, work))
    stream.on_lost = task.cancel
    task.add_done_callback(lambda _: _conclude(stream, task, work))


async def _reporting(stream: Stream, work: Coroutine[Any, Any, None]) -> None:
    try:
        await work
    except StreamLost:
        stream.reset()
    except FetchError as error:
        stream.send(Failure.of(error))
    stream.end(hurry=True)


def _conclude(stream: Stream, task: asyncio.Task[None], work: Coroutine[Any, Any, None]) -> None:
    work.close()
    stream.on_lost = None
    if task.cancelled() or task.exception():
        stream.reset()
