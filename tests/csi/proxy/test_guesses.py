import asyncio
import time

from csi.proxy import guesses
from csi.proxy.guesses import FREE_GUESSES, Guesses


async def identify(credentials, is_owner):
    await asyncio.sleep(0)
    return credentials[0] if credentials[1] == "tide" else None


async def test_guesses_wait_their_turn_however_many_are_made_at_once(monkeypatch):
    monkeypatch.setattr(guesses, "PAUSE_S", 0.05)
    door, start = Guesses(identify), time.monotonic()
    passwords = [*map(str, range(FREE_GUESSES + 3)), "tide"]
    people = await asyncio.gather(*(door.check("phone", ("kim", each), False) for each in passwords))
    assert people[-2:] == [None, "kim"] and time.monotonic() - start >= 0.19


async def test_neither_a_repeated_mistake_nor_anothers_guesses_hold_anyone_up(monkeypatch):
    monkeypatch.setattr(guesses, "PAUSE_S", 3600)
    door = Guesses(identify)
    for number in range(FREE_GUESSES):
        await door.check("other", ("kim", str(number)), False)
    async with asyncio.timeout(20):
        for _ in range(FREE_GUESSES * 2):
            assert await door.check("phone", ("kim", "outdated"), False) is None
        assert await door.check("phone", ("kim", "tide"), False) == "kim"
