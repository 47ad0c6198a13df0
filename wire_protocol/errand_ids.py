"""The ids of a queued form, which let an SSI's journal recognise the form under any of them.

A form takes a new id whenever it is edited, taken back or tried again. Its first id is 8 random bytes, its key. Each
later one is the key, a count of the times that the device knows it may have gone, and random bytes. So if the journal
shows that it was sent under a count as high as the one offered, the device has forgotten that, as after a restore.
"""

import secrets

KEY_BYTES = 8
_COUNT_BYTES = 2
_STEM_BYTES = KEY_BYTES + _COUNT_BYTES
_RANDOM_BYTES = 6
_RESTORED = b"restored since "


def stem_of(errand_id: bytes) -> bytes:
    """The key and the count. At most one id with this stem may reach the site."""
    return errand_id[:_STEM_BYTES].ljust(_STEM_BYTES, b"\0")


def next_id(errand_id: bytes, *, may_have_gone: bool) -> bytes:
    count = int.from_bytes(stem_of(errand_id)[KEY_BYTES:]) + may_have_gone
    if count >= 256**_COUNT_BYTES:
        return secrets.token_bytes(KEY_BYTES)
    return errand_id[:KEY_BYTES] + count.to_bytes(_COUNT_BYTES) + secrets.token_bytes(_RANDOM_BYTES)


def forgotten_range(errand_id: bytes) -> tuple[bytes, bytes]:
    """The least and the greatest of the ids whose sending the device that offers this one does not know of."""
    key, stem = errand_id[:KEY_BYTES], stem_of(errand_id)
    return stem if any(stem[KEY_BYTES:]) else key, key + b"\xff" * (_COUNT_BYTES + _RANDOM_BYTES)


def runs_since(moment: float) -> bytes:
    """Stands, among `run_ids`, for every run since this moment. A restored device cannot name them."""
    return _RESTORED + max(int(moment), 0).to_bytes(8)


def moment_in(run_id: bytes) -> int | None:
    """The moment that `runs_since` was given, or None for the id of one run."""
    return int.from_bytes(run_id.removeprefix(_RESTORED)) if run_id.startswith(_RESTORED) else None
