"""Takes off the SSI's disk what it holds for one device. A body that the shared cache or another device has stays."""

import json
from collections.abc import Callable

from artour_core.browsing.sites import site_digest, site_of
from artour_core.storage.database import StoreError
from artour_core.storage.deleting import delete
from ssi.errands.quota import owner_of, uploads_of
from ssi.services import Services
from ssi.session import Session
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError
from wire_protocol.messages import Erase

_UNUSED_BODIES = """SELECT name FROM bodies WHERE name NOT IN (SELECT name FROM responses)
    AND name NOT IN (SELECT name FROM body_refs) AND name NOT IN (SELECT name FROM ledger)"""


async def erase_device(services: Services, device_id: int) -> None:
    """All but its bodies, which `sweep` then finds unused. Its work must have stopped."""
    await services.records.erase(device_id)
    await services.db.write(
        ("DELETE FROM ledger WHERE device_id = ?", (device_id,)),
        ("DELETE FROM habits WHERE device_id = ?", (device_id,)),
        ("DELETE FROM body_refs WHERE owner GLOB ?", (f"{owner_of(device_id, b'')}*",)),
    )
    await services.scheduler.delete_all(device_id)
    for path in uploads_of(services.bodies, device_id):
        delete(path)


async def serve_erase(session: Session, erase: Erase) -> None:
    digests = set(erase.site_digests)
    try:
        await _erase_sites(session, lambda site: site_digest(site) in digests)
    except StoreError:
        raise FetchError(
            FailureKind.PROXY_INTERNAL_ERROR, "The server could not write to its disk."
        ) from None


async def _erase_sites(session: Session, is_chosen: Callable[[str], bool]) -> None:
    db, device_id = session.services.db, session.device.id
    async with session.device.erasing_lock:
        session.device.live_forms.forget_uploads()
        session.device.fetchers.pages.forget(is_chosen)
        await session.ledger.forget_recent(is_chosen)
        # An empty write, so that the reads below see every earlier one.
        await db.write()
        sites = await db.scan("SELECT DISTINCT site FROM ledger WHERE device_id = ?", device_id)
        urls = await db.scan("SELECT DISTINCT url FROM habits WHERE device_id = ?", device_id)
        await db.write(
            (
                "DELETE FROM ledger WHERE device_id = ? AND site = ?",
                [(device_id, site) for (site,) in sites if is_chosen(site)],
            ),
            (
                "DELETE FROM habits WHERE device_id = ? AND url IN (SELECT value FROM json_each(?))",
                (device_id, json.dumps([url for (url,) in urls if is_chosen(site_of(url))])),
            ),
        )
        await sweep(session.services)


async def sweep(services: Services) -> None:
    """Deletes the bodies that nothing refers to. Whose they were is no longer known, so all of them go."""
    unused = await services.db.scan(_UNUSED_BODIES)
    await services.bodies.drop([name for (name,) in unused], unless_spared=True)
    await services.bodies.drop_strays()
    await services.db.empty_log()
