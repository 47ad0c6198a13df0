"""Makes a call on a CSI that is not running, by opening its data in this process."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path
from typing import Any

from artour.data import DataDirectory
from artour.running import locked, mending, run
from artour.settings import load_settings, save_csi_settings
from artour.uses import use_of
from csi.database import open_database
from csi.events import Event, Events
from csi.settings import CsiSettings
from csi.status import stopped_status


def call_stopped[T](
    data: DataDirectory,
    name: str,
    arguments: dict[str, Any],
    take: Callable[[Any], Awaitable[T]],
    listener: Callable[[Event], object],
) -> T:
    """Opens the data, makes the call and closes the data again.

    `take` is given the result while the data is still open.
    """
    file = data.settings_file

    async def status(folder: Path) -> T:
        settings, db = load_settings(file, CsiSettings), await open_database(folder)
        try:
            return await take(stopped_status(db, settings))
        finally:
            await db.close()

    async def pass_on(events: Events) -> None:
        async for batch in events.batches():
            for event in batch:
                listener(event)

    async def call(folder: Path) -> T:
        from csi.api.calls import Api
        from csi.crew import Crew

        opening = partial(
            Crew.open, folder, load_settings(file, CsiSettings), partial(save_csi_settings, file)
        )
        crew = await mending(folder, opening)
        try:
            crew.box.tasks.start(pass_on(crew.owner.events))
            # It must have subscribed before the call publishes anything.
            await asyncio.sleep(0)
            return await take(await Api(crew.owner, crew).call(name, arguments))
        finally:
            await crew.close()

    with data.folder_for("csi", use_of(name)) as folder, locked(folder, "CSI"):
        return run(status(folder) if name == "link.status" and not arguments else call(folder))
