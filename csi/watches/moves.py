"""Follows a watched page that has moved for good."""

import json

from artour_core.browsing.sites import site_of
from artour_core.http_cache.responses import Saved
from artour_core.storage.database import Statement
from csi.cache.pins import site_owner
from csi.cache.private_cache import PrivateCache
from csi.packages.records import packages_where
from wire_protocol.http import Headers, Request


async def redirect(cache: PrivateCache, old: str, new: str) -> None:
    """Pins and packages follow. The old saved copy gives way only to a new one, and never if it was signed in."""
    responses, draft = cache.responses, cache.bodies.draft()
    holding = """INSERT OR IGNORE INTO url_pins
        SELECT owner, ?2 FROM url_pins WHERE url = ?1 AND owner NOT GLOB ?3"""
    statements: list[Statement] = [(holding, (old, new, site_owner("*")))]
    copies = responses.of_url(old)
    if copies and not any(copy.is_personal for copy in copies) and responses.of_url(new):
        redirect = Saved.of(Request("GET", old), 301, Headers([("Location", new)]), draft.name, 0)
        statements += [("DELETE FROM responses WHERE url = ?", (old,)), *responses.storing(redirect)]
        statements.append(("DELETE FROM pages WHERE url = ?", (old,)))
    statements.append(("UPDATE package_pages SET final_url = ?2 WHERE final_url = ?1", (old, new)))
    await cache.bodies.save(draft, site_of(old), *statements, durable=True)
    for package in packages_where(cache.db, "instr(urls, ?)", json.dumps(old)):
        urls = list(dict.fromkeys(new if url == old else url for url in package.urls))
        await cache.db.write(("UPDATE packages SET urls = ? WHERE id = ?", (json.dumps(urls), package.id)))
