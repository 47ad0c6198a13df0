"""Looks at files and folders, under the operator's roots and nowhere else."""

import os
import stat
import zlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import islice
from pathlib import Path
from urllib.request import url2pathname

from msgspec import Struct

from artour_core.hypertext.file_types import media_type_for_name
from artour_core.jobs.crawler import MAX_DOCUMENT_BYTES
from artour_core.jobs.host import Host
from artour_core.jobs.watch.conditions import Facts
from artour_core.jobs.watch.confined import Place, entries_of, place_of
from wire_protocol.messages import name_of

MAX_ENTRIES = 100_000
_OUTSIDE_THE_ROOTS = (
    "That is not under a folder that may be watched. The operator names those in watch_roots."
)


class Identity(Struct, array_like=True, frozen=True):
    """Recognises a file that has been renamed. The inode is not enough, since a new file is given a freed one."""

    inode: int
    modified_ns: int
    size: int
    checksum: int


@dataclass(frozen=True)
class FileReading:
    facts: Facts
    problem: str = ""
    body: bytes = b""
    content_type: str = "text/plain"
    identity: Identity | None = None


def allowed_path(host: Host, url: str) -> Path:
    """With its links resolved. Raises ValueError, which says the same of what exists and what does not."""
    named = Path(url2pathname(url.removeprefix("file://")))
    named_roots = [os.path.expanduser(root) for root in host.settings.watch_roots]
    roots = [os.path.realpath(root) for root in named_roots]
    is_unconfined = not roots and host.laptop
    drives = {Path(root).drive.lower() for root in (*named_roots, *roots)}
    # To resolve a path on a network share, Windows would connect to that machine and sign in.
    if named.drive and named.drive.lower() not in drives and not is_unconfined:
        raise ValueError(_OUTSIDE_THE_ROOTS)
    path = Path(os.path.realpath(named))
    if not (is_unconfined or any(map(path.is_relative_to, roots))):
        raise ValueError(_OUTSIDE_THE_ROOTS)
    if path.is_relative_to(_own_folder(host)):
        raise ValueError("artour's own data cannot be watched.")
    return path


def observe_file(host: Host, url: str, is_recursive: bool, earlier: Identity | None) -> FileReading:
    try:
        path = allowed_path(host, url)
    except ValueError as error:
        return FileReading(Facts(accessible=False), str(error))
    try:
        with place_of(path) as place:
            return _observe(place, is_recursive, _own_folder(host))
    except (FileNotFoundError, NotADirectoryError):
        moved_to = _renamed(host, path, earlier) if earlier else ""
        return FileReading(Facts(exists=False, accessible=False, moved_to=moved_to), "It does not exist.")
    except OSError as error:
        return FileReading(Facts(accessible=False), f"It cannot be reached: {str(error.strerror).lower()}.")


def _own_folder(host: Host) -> Path:
    return host.db.path.resolve().parents[1]


def _observe(place: Place, is_recursive: bool, hidden: Path) -> FileReading:
    status, is_folder = place.status, stat.S_ISDIR(place.status.st_mode)
    size, body, problem, content_type = status.st_size, b"", "", "text/plain"
    try:
        if is_folder:
            size, body = _listing(place, is_recursive, hidden)
        elif stat.S_ISREG(status.st_mode) and size <= MAX_DOCUMENT_BYTES:
            body, content_type = place.read(MAX_DOCUMENT_BYTES), media_type_for_name(place.path.name)
        else:
            body = _line(place.path.name, status).encode(errors="replace")
    except OSError as error:
        problem = f"It cannot be read: {str(error.strerror).lower()}."
    facts = Facts(
        size=size,
        modified=f"{status.st_mtime_ns} {name_of(body).hex() if is_folder else ''}",
        exists=True,
        accessible=True,
        readable=place.allows(os.R_OK),
        writable=place.allows(os.W_OK),
        executable=place.allows(os.X_OK),
    )
    identity = Identity(status.st_ino, status.st_mtime_ns, len(body), zlib.crc32(body))
    return FileReading(facts, problem, body, content_type, identity)


def _listing(top: Place, is_recursive: bool, hidden: Path) -> tuple[int, bytes]:
    """The size of its files, and a line for each. Links are listed, never followed."""
    lines, size, folders = list[str](), 0, [(top.path, top.status)]
    while folders:
        folder, folder_status = folders.pop()
        try:
            entries = list(islice(entries_of(folder, folder_status), MAX_ENTRIES + 1))
        except (PermissionError, FileNotFoundError, NotADirectoryError):
            if folder == top.path:
                raise
            continue
        if len(lines) + len(entries) > MAX_ENTRIES:
            raise OSError(0, f"It holds over {MAX_ENTRIES:,} files")
        for path, status in entries:
            name = path.relative_to(top.path).as_posix()
            if not stat.S_ISDIR(status.st_mode):
                lines.append(_line(name, status))
                size += status.st_size
            elif path != hidden:
                lines.append(f"{name}/")
                if is_recursive:
                    folders.append((path, status))
    return size, "\n".join(sorted(lines)).encode(errors="replace")


def _line(name: str, status: os.stat_result) -> str:
    modified = datetime.fromtimestamp(status.st_mtime, UTC).isoformat(" ", "milliseconds")
    return f"{name} ({status.st_size:,} bytes, {modified.removesuffix('+00:00')} UTC)"


def _renamed(host: Host, path: Path, earlier: Identity) -> str:
    with suppress(OSError, ValueError), os.scandir(path.parent) as entries:
        for entry in entries:
            if entry.inode() == earlier.inode:
                with place_of(allowed_path(host, Path(entry.path).as_uri())) as place:
                    if _is_same_file(place, earlier):
                        return place.path.as_uri()
    return ""


def _is_same_file(place: Place, earlier: Identity) -> bool:
    """It is if it is untouched, or has only been added to, as a log is."""
    if place.status.st_mtime_ns == earlier.modified_ns:
        return True
    start = place.read(earlier.size) if stat.S_ISREG(place.status.st_mode) else b""
    return bool(start) and zlib.crc32(start) == earlier.checksum
