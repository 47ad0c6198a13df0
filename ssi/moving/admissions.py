"""An operator's leave for other SSIs to move devices here. Only the latest holds, and for a day."""

import hashlib
import secrets
import time

from artour_core.storage.database import Database
from wire_protocol.invites import SECRET_BYTES

_LIFETIME_S = 86400


async def new_admission(db: Database) -> bytes:
    """Returns its secret, of which only a hash is kept."""
    secret = secrets.token_bytes(SECRET_BYTES)
    await db.set_state("admission", (hashlib.sha256(secret).digest(), time.time() + _LIFETIME_S))
    return secret


def is_admitted(db: Database, secret: bytes) -> bool:
    secret_hash, expires_at = db.state("admission", tuple[bytes, float], (b"", 0))
    return secret_hash == hashlib.sha256(secret).digest() and time.time() < expires_at
