"""Files that hold a private key with its certificate."""

import os
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from filelock import FileLock

from artour_core.storage.database import StoreError
from artour_core.storage.deleting import is_held_open, spare
from artour_core.storage.drafts import sync_folder

if TYPE_CHECKING:
    from cryptography.hazmat.primitives.asymmetric.types import PrivateKeyTypes
    from cryptography.x509 import Certificate

_PAUSES_S = 0.01, 0.05, 0.2, 0.75


def ensure_key_file(path: Path, make: Callable[[], tuple["PrivateKeyTypes", "Certificate"]]) -> Path:
    """Makes a key file on first use. Two commands that start together get the same one."""
    # Slow to load, and most commands want only `write_private`.
    from cryptography import x509
    from cryptography.hazmat.primitives.serialization import (
        Encoding,
        NoEncryption,
        PrivateFormat,
        load_pem_private_key,
    )

    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with FileLock(path.with_suffix(".lock")):
        if not path.exists():
            key, certificate = make()
            pem = key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption())
            write_private(path, pem + certificate.public_bytes(Encoding.PEM))
    try:
        x509.load_pem_x509_certificate(path.read_bytes())
        load_pem_private_key(path.read_bytes(), None)
    except ValueError:
        raise StoreError(
            f"{path} is damaged. Restore it, or delete it and set up again whatever trusted its key."
        ) from None
    return path


def write_private(path: Path, data: bytes) -> None:
    """Replaces the file all at once, readable by its owner alone."""
    with tempfile.NamedTemporaryFile(dir=path.parent, delete_on_close=False) as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
        file.close()
        _replace(file.name, path)
    sync_folder(path.parent)


def _replace(source: str, target: Path) -> None:
    """Waits a moment for a command or a virus scanner that is reading either file, as Windows insists."""
    spare(target)
    for pause_s in _PAUSES_S:
        try:
            return os.replace(source, target)
        except OSError as error:
            if not is_held_open(error):
                raise
        time.sleep(pause_s)
    os.replace(source, target)
