"""What anyone who dials an SSI does: check its key, show the invite, and explain a failure."""

import ssl

from wire_protocol.connection import Connection
from wire_protocol.failures import cause_of
from wire_protocol.frames import ProtocolError
from wire_protocol.greetings import Hello, Refusal, Welcome
from wire_protocol.invites import Invite


class Refused(Exception):
    """Dialling again will not help until somebody changes something."""


class Duplicate(Refused):
    """Another running device has the same invite, and each connection of one would end the other's."""


class Moved(Refused):
    def __init__(self, refusal: Refusal) -> None:
        super().__init__(refusal.message)
        try:
            self.to = Invite.decode(refusal.moved_to)
        except ValueError:
            raise ProtocolError("its Refusal names no place to move to") from None


async def check_key(connection: Connection, invite: Invite) -> None:
    if await connection.shake_hands() != invite.fingerprint:
        raise Refused(
            f"The server at {invite.address} does not have the key that the invite names. "
            "If this network has a sign-in page, use it first. Otherwise ask for a new invite."
        )


async def introduce(connection: Connection, hello: Hello) -> Welcome:
    await connection.greet(hello)
    welcome = await connection.read_greeting()
    if isinstance(welcome, Refusal):
        if welcome.moved_to:
            raise Moved(welcome)
        raise (Duplicate if welcome.is_duplicate else Refused)(welcome.message)
    if not isinstance(welcome, Welcome):
        raise ProtocolError("its greeting is not a Welcome")
    return welcome


def explain(error: Refused | ProtocolError | OSError, address: str) -> str:
    if isinstance(error, Refused):
        return str(error)
    if isinstance(error, ProtocolError):
        return f"Cannot talk to {address}: {error}."
    if isinstance(error, ssl.SSLError):
        return f"Something else answers at {address}. If this network has a sign-in page, use it."
    return f"Cannot reach the server at {address}: {cause_of(error) or 'no answer'}."
