"""Invites: the one line that pairs a device with an SSI."""

import base64
import re
import zlib
from dataclasses import dataclass, field
from urllib.parse import urlsplit

SECRET_BYTES = 16
FINGERPRINT_BYTES = 32
# The resolver raises UnicodeError for a label that is empty or longer (RFC 1035 section 2.3.4).
_NAME = r"(?:[\w-]{1,63}\.)*[\w-]{1,63}\.?"


def parse_address(text: str) -> tuple[str, int]:
    match = re.fullmatch(rf"(?:\[([0-9a-fA-F:.]+)\]|({_NAME})):([0-9]{{1,5}})", text.strip(), re.ASCII)
    if not match or int(match[3]) > 65535:
        raise ValueError(f"{text!r} is not an address. Write it as HOST:PORT, such as 127.0.0.1:8080")
    return match[1] or match[2], int(match[3])


def check_server_name(name: str) -> None:
    if not re.fullmatch(r"[a-z]([a-z0-9-]{0,61}[a-z0-9])?", name):
        raise ValueError(
            f"{name!r} cannot be a server name. Use small letters, digits and hyphens, as in ssi-1"
        )


def format_address(host: str, port: int) -> str:
    return f"[{host}]:{port}" if ":" in host else f"{host}:{port}"


@dataclass(frozen=True)
class Invite:
    host: str
    port: int
    fingerprint: bytes
    secret: bytes = field(repr=False)
    server_name: str = ""
    """What a balancer routes by, among the SSIs at this address."""

    @property
    def address(self) -> str:
        return format_address(self.host, self.port)

    def encode(self) -> str:
        keys = self.fingerprint + self.secret
        text = f"artour://{self.address}/{base64.b32encode(keys + _checksum(keys)).decode().lower()}"
        return (
            f"{text}#{self.server_name}.{_checksum(self.server_name.encode()).hex()}"
            if self.server_name
            else text
        )

    @classmethod
    def decode(cls, text: str) -> "Invite":
        """Takes the invite alone or the whole `artour pair` line, even if a mail program has wrapped it."""
        found = re.search(r"artour://[^'\"<>]*", "".join(text.split()), re.IGNORECASE)
        if not found:
            raise ValueError("This is not an invite: one starts with artour://. `artour invite` prints it")
        try:
            parts = urlsplit(found[0])
            host, port = parse_address(parts.netloc)
            packed = base64.b32decode(parts.path.strip("/."), casefold=True)
            name, _, check = parts.fragment.rstrip("/.").lower().partition(".")
            if "#" in found[0]:
                check_server_name(name)
                if check != _checksum(name.encode()).hex():
                    raise ValueError(check)
        except ValueError:
            packed = b""
        keys = packed[:-2]
        if len(keys) != FINGERPRINT_BYTES + SECRET_BYTES or packed[-2:] != _checksum(keys):
            raise ValueError("This invite is cut short or mistyped. Copy the whole line again")
        return cls(host, port, keys[:FINGERPRINT_BYTES], keys[FINGERPRINT_BYTES:], name)


def _checksum(keys: bytes) -> bytes:
    # Pairing needs no link, so a slip of the hand has to show without one.
    return zlib.crc32(keys).to_bytes(4)[2:]
