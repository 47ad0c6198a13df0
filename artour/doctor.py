"""Checks an installation, and says what to do about each fault. It repairs nothing."""

import asyncio
import base64
import datetime
import os
import shutil
import sqlite3
import ssl
import time
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from http.client import HTTPException, HTTPSConnection
from pathlib import Path
from typing import Literal, NamedTuple
from urllib.request import getproxies

from cryptography import x509

from artour.browsers import finding
from artour.client import Client
from artour.data import DataDirectory
from artour.settings import load_settings
from artour.stores import (
    damage_in,
    databases_in,
    main_databases_of,
    refuse_after_loss,
    refuse_if_unusable,
)
from artour_core.rendering.renderer import Absent, Unavailable
from artour_core.storage.database import StoreError
from artour_core.storage.faults import check_sqlite, flag_damage, reading
from csi.errors import UserError
from csi.proxy.authority import certificate_pem
from csi.settings import OWN_HOST, CsiSettings
from csi.wording import ago_text, count_text, size_text
from ssi.browsers import browser_starter
from ssi.identity import key_file
from ssi.settings import SsiSettings

type Verdict = Literal["ok", "note", "fault"]
type Answer = tuple[Verdict, str]

_LOW_DISK_BYTES = 100_000_000
_LINK_TIMEOUT_S = 30


class Finding(NamedTuple):
    """The result of one of `artour doctor`'s checks."""

    check: str
    verdict: Verdict
    text: str


def examine(client: Client) -> Iterator[Finding]:
    data = client.data
    yield _finding("settings", partial(_settings, data.settings_file))
    yield _finding("SQLite", _sqlite)
    has_csi, has_ssi = data.has_data("csi"), data.has_data("ssi")
    if not has_csi and not has_ssi:
        yield Finding("store", "fault", data.no_data_text("csi"))
        return
    yield _finding("disk", partial(_disk, data.path))
    if has_ssi:
        yield _finding("SSI store", partial(_store, data.ssi))
        yield _finding("SSI key", partial(_key, data.ssi))
        if (data.ssi / "key.pem").exists():
            yield _finding("SSI", partial(_ssi, data))
        yield _finding("Chromium", partial(_chromium, data.settings_file))
    if has_csi:
        yield _finding("store", partial(_store, data.csi))
        yield _finding("CA", partial(_authority, data.csi))
        yield (proxy := _finding("proxy", partial(_proxy, client)))
        if proxy.verdict == "ok":
            yield _finding("browser", partial(_browser, client))
            yield _finding("link", partial(_link, client))


def _finding(name: str, check: Callable[[], Answer]) -> Finding:
    try:
        return Finding(name, *check())
    except (UserError, StoreError, OSError) as error:
        return Finding(name, "fault", str(error))


def _settings(file: Path) -> Answer:
    load_settings(file, CsiSettings)
    load_settings(file, SsiSettings)
    return "ok", f"{file} is valid." if file.exists() else "All are at their defaults."


def _sqlite() -> Answer:
    check_sqlite()
    with closing(sqlite3.connect(":memory:")) as connection:
        try:
            connection.executescript("CREATE VIRTUAL TABLE words USING fts5(text); SELECT json('1')")
        except sqlite3.OperationalError as error:
            return (
                "fault",
                f"This Python's SQLite lacks FTS5 or JSON ({error}). Install artour with another Python.",
            )
    return "ok", f"Version {sqlite3.sqlite_version}, with FTS5 and JSON."


def _disk(folder: Path) -> Answer:
    if (free := shutil.disk_usage(folder).free) < _LOW_DISK_BYTES:
        return "fault", f"Only {size_text(free)} is free for {folder}. Make room, or lower cache_mb."
    return "ok", f"{size_text(free)} is free for {folder}."


def _store(folder: Path) -> Answer:
    if os.name == "posix" and folder.stat().st_mode & 0o077 and folder.parent.stat().st_mode & 0o077:
        return "fault", f"Other users can look into {folder}. Run `chmod 700` on it."
    refuse_if_unusable(folder)
    refuse_after_loss(folder)
    databases, missing = databases_in(folder), 0
    for database in databases:
        try:
            if cause := damage_in(database):
                return "fault", f"{database} is damaged ({cause}). {_repair_of(database, folder)}"
            missing += _missing_bodies(database)
        except sqlite3.Error as error:
            return "fault", f"Cannot read {database}: {error}."
    if missing:
        return "note", f"{count_text(missing, 'body file')} missing or cut short. Pages are fetched anew."
    for kept in [*folder.glob("damaged-*"), *folder.glob("ssi/damaged-*")]:
        return (
            "note",
            f"A database was mended. The damaged one is in {kept}: delete that if you miss nothing.",
        )
    return "ok", f"{count_text(len(databases), 'database')} checked."


def _repair_of(database: Path, folder: Path) -> str:
    if database not in main_databases_of(folder):
        return "Stop artour and delete it. It is made again."
    flag_damage(database)
    return "Start artour again: it keeps a copy, and all that can be read."


def _missing_bodies(database: Path) -> int:
    with reading(database) as connection:
        if not connection.execute("SELECT 1 FROM sqlite_schema WHERE name = 'bodies'").fetchone():
            return 0
        rows = connection.execute(
            "SELECT name, size FROM bodies WHERE name NOT IN (SELECT name FROM contents)"
        )
        files = ((database.parent / "bodies" / name.hex(), size) for name, size in rows)
        return sum(_size_of(file) != size for file, size in files)


def _size_of(file: Path) -> int | None:
    """Returns a file's size, allowing for a running end that may evict it at any moment."""
    try:
        return file.stat().st_size
    except FileNotFoundError:
        return None


def _key(folder: Path) -> Answer:
    if not (folder / "key.pem").exists():
        return "note", "There is none. One is made on first use, and no earlier invite will work with it."
    return "ok", f"{key_file(folder)} is sound."


def _ssi(data: DataDirectory) -> Answer:
    if data.is_in_use("ssi"):
        return "ok", "It is running."
    return "fault", f"None is running on {data.path}. Start it with `artour ssi`, or name its --data."


def _chromium(settings_file: Path) -> Answer:
    """Starts it as the SSI would, since only that shows whether its sandbox is allowed."""

    async def start() -> None:
        await (await browser_starter(settings)()).close()

    if not (settings := load_settings(settings_file, SsiSettings)).renderers:
        return "note", "No page is drawn, because the setting renderers is 0."
    try:
        asyncio.run(start())
    except Absent as error:
        return "note", f"There are no lite pages, because {error}."
    except Unavailable as error:
        return "fault", f"There are no lite pages, because {error}. docs/ssi.md says what it needs."
    return "ok", "It starts in its sandbox, so lite pages can be drawn."


def _authority(folder: Path) -> Answer:
    if not (folder / "authority.pem").exists():
        return "note", "There is none. One is made at the next start, for browsers to trust."
    certificate = x509.load_pem_x509_certificate(certificate_pem(folder))
    start, end = certificate.not_valid_before_utc, certificate.not_valid_after_utc
    if not start < datetime.datetime.now(datetime.UTC) < end:
        return "fault", f"It is valid from {start:%F} to {end:%F}. Set this computer's clock."
    return "ok", f"{certificate.subject.rfc4514_string().removeprefix('CN=')} is valid until {end:%F}."


def _proxy(client: Client) -> Answer:
    """Opens the CSI's own page as a browser would, which costs nothing on the link."""
    if not client.data.is_in_use("csi") or not (address := client.call("link.status")["proxy"]):
        return (
            "fault",
            "The CSI is not running. Start it with `artour`, to check the browser and the link too.",
        )
    password = load_settings(client.data.settings_file, CsiSettings).password
    trust = ssl.create_default_context(cadata=certificate_pem(client.data.csi).decode())
    connection = HTTPSConnection(address, context=trust, timeout=20)
    credentials = base64.b64encode(f":{password}".encode()).decode()
    connection.set_tunnel(OWN_HOST, 443, {"Proxy-Authorization": f"Basic {credentials}"})
    try:
        connection.request("GET", "/")
        if (status := connection.getresponse().status) != 200:
            raise HTTPException(f"status {status}")
    except (OSError, HTTPException) as error:
        return "fault", f"https://{OWN_HOST}/ does not open through {address} ({error}). Restart the CSI."
    finally:
        connection.close()
    return "ok", f"https://{OWN_HOST}/ opens through {address}, with a certificate from the CA."


def _browser(client: Client) -> Answer:
    address = client.call("link.status")["proxy"]
    if getproxies().get("https", "").rstrip("/").endswith(address):
        return "ok", f"The system's proxy is artour. A browser must open https://{OWN_HOST}/ with no warning."
    by_hand = f"To use another, open http://{address}/ in it and follow the steps."
    try:
        found = finding.find(None)
    except UserError:
        return "note", f"`artour browser` finds no browser that it knows. {by_hand}"
    if not (client.data.browsers / found.name).exists():
        return "note", f"`artour browser` will set up {found.name}, but has not been run. {by_hand}"
    return "ok", f"`artour browser` has a profile for {found.name}. {by_hand}"


def _link(client: Client) -> Answer:
    status = client.call("link.status")
    if not (server := status["link"]["server"]):
        return "note", "No server is paired, so nothing is compressed. `artour pair` pairs one."
    if status["mode"] == "offline":
        return "note", "It was not tried, as the mode is offline. `artour mode sync` uses it again."
    if status["link"]["spent_limit"] == "budget":
        return "note", "It was not tried, as the budget is spent. `artour meter --allow MB` lets more cross."
    client.call("link.try_now")
    deadline = time.monotonic() + _LINK_TIMEOUT_S
    while (link := client.call("link.status")["link"])["state"] != "up":
        # The next attempt is set once this one has failed.
        has_failed = link["state"] == "down" and (link["next_attempt_at"] or 0) > time.time()
        if has_failed or link["is_duplicate"] or time.monotonic() > deadline:
            return "fault", link["cause"] or f"The server at {server} has not answered."
        time.sleep(0.1)
    round_trip_ms, contact = (link["rtt_s"] or 0) * 1000, ago_text(link["last_contact_at"])
    return (
        "ok",
        f"Connected to {server}, with a round trip of {round_trip_ms:,.0f} ms. Last contact {contact}.",
    )
