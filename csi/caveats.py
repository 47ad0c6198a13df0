"""An entry that is done may still fall short. Its note then opens with one of these, and its light is not green."""

from wire_protocol.forms import UNCONFIRMED

INCOMPLETE = "Incomplete"


def caveat_in(note: str) -> str:
    return next((each for each in (UNCONFIRMED, INCOMPLETE) if note.startswith(f"{each}.")), "")
