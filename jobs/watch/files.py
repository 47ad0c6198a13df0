"""Looks at files and folders, under the operator's roots and nowhere else."""

import mimetypes
import os
import stat
import zlib
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from urllib.request import url2pathname

from msgspec import Struct

from jobs.crawler import MAX_DOCUMENT_BYTES
from jobs.host import Host
from jobs.watch.conditions import Facts
from wire_protocol.messages import name_of

MAX_ENTRIES = 100_000


class Identity(Struct, array_like=True, frozen=True):
    """By which a file is known under another name. The inode is not enough, since a new file is given a freed one."""

    inode: int
    modified_ns: int
    size: int
    checksum: int


@dataclass(frozen=True)
class FileLook:
    facts: Facts
    problem: str = ""
    body: bytes = b""
    content_type: str = "text/plain"
    identity: Identity | None = None


def allowed_path(host: Host, url: str) -> Path:
    """With its links resolved. Raises ValueError, which says the same of what exists and what does not."""
    path = Path(os.path.realpath(url2pathname(url.removeprefix("file://"))))
    roots = [os.path.realpath(os.path.expanduser(root)) for root in host.settings.watch_roots]
    if not (any(map(path.is_relative_to, roots)) if roots else host.laptop):
        raise ValueError(
            "That is not under a folder that may be watched. The operator names those in watch_roots."
        )
    if path.is_relative_to(_own_folder(host)):
        raise ValueError("artour's own data cannot be watched.")
    return path


def look_at_file(host: Host, url: str, is_recursive: bool, earlier: Identity | None) -> FileLook:
    try:
        path = allowed_path(host, url)
        status = path.lstat()
    except ValueError as error:
        return FileLook(Facts(accessible=False), str(error))
    except (FileNotFoundError, NotADirectoryError):
        moved_to = _renamed(host, path, earlier) if earlier else ""
        return FileLook(Facts(exists=False, accessible=False, moved_to=moved_to), "It does not exist.")
    except OSError as error:
        return FileLook(Facts(accessible=False), f"It cannot be reached: {str(error.strerror).lower()}.")
    size, body, problem, content_type = status.st_size, b"", "", "text/plain"
    try:
        if stat.S_ISDIR(status.st_mode):
            size, body = _listing(path, is_recursive, _own_folder(host))
        elif stat.S_ISREG(status.st_mode) and size <= MAX_DOCUMENT_BYTES:
            body, content_type = _content(path, status), mimetypes.guess_type(path)[0] or ""
        else:
            body = _line(path.name, status).encode(errors="replace")
    except OSError as error:
        problem = f"It cannot be read: {str(error.strerror).lower()}."
    readable, writable, executable = (os.access(path, mode) for mode in (os.R_OK, os.W_OK, os.X_OK))
    modified = f"{status.st_mtime_ns} {name_of(body).hex() if stat.S_ISDIR(status.st_mode) else ''}"
    facts = Facts(b"", b"", size, modified, "", True, True, readable, writable, executable)
    identity = Identity(status.st_ino, status.st_mtime_ns, len(body), zlib.crc32(body))
    return FileLook(facts, problem, body, content_type, identity)


def _own_folder(host: Host) -> Path:
    return host.db.path.resolve().parents[1]


def _content(path: Path, status: os.stat_result) -> bytes:
    # Not blocking, since it may have become a pipe.
    flags = getattr(os, "O_NONBLOCK", 0)
    with open(path, "rb", opener=lambda name, mode: os.open(name, mode | flags)) as file:
        is_same = os.path.samestat(os.fstat(file.fileno()), status) and path.resolve() == path
        if not is_same or not os.path.samestat(path.lstat(), status):
            raise OSError(0, "It was replaced while it was being read")
        return file.read(MAX_DOCUMENT_BYTES)


def _listing(top: Path, is_recursive: bool, hidden: Path) -> tuple[int, bytes]:
    """Links are listed, never followed."""
    lines, size, folders = list[str](), 0, [top]
    while folders:
        folder = folders.pop()
        try:
            paths = [path for path in folder.iterdir() if path != hidden]
        except (PermissionError, FileNotFoundError):
            if folder == top:
                raise
            continue
        if len(lines) + len(paths) > MAX_ENTRIES:
            raise OSError(0, f"It holds over {MAX_ENTRIES:,} files")
        for path in paths:
            with suppress(FileNotFoundError):
                status, name = path.lstat(), path.relative_to(top).as_posix()
                is_folder = stat.S_ISDIR(status.st_mode)
                lines.append(f"{name}/" if is_folder else _line(name, status))
                size += 0 if is_folder else status.st_size
                folders += [path] * (is_folder and is_recursive)
    return size, "\n".join(sorted(lines)).encode(errors="replace")


def _line(name: str, status: os.stat_result) -> str:
    modified = datetime.fromtimestamp(status.st_mtime, UTC).isoformat(" ", "milliseconds")
    return f"{name} ({status.st_size:,} bytes, {modified.removesuffix('+00:00')} UTC)"


def _renamed(host: Host, path: Path, earlier: Identity) -> str:
    """It is the same file if it is untouched, or has only been added to, as a log is."""
    with suppress(OSError, ValueError), os.scandir(path.parent) as entries:
        for entry in entries:
            if entry.inode() == earlier.inode:
                status = (found := allowed_path(host, Path(entry.path).as_uri())).lstat()
                start = _content(found, status)[: earlier.size] if stat.S_ISREG(status.st_mode) else b""
                if status.st_mtime_ns == earlier.modified_ns or (
                    start and zlib.crc32(start) == earlier.checksum
                ):
                    return found.as_uri()
    return ""
