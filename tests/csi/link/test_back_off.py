import asyncio
import time
from functools import partial

from csi.link import remote
from tests.support.programs import free_port
from wire_protocol.conversation import Conversation
from wire_protocol.grants import Purse
from wire_protocol.invites import Invite

new_conversation = partial(Conversation, is_client=True, on_stream=print)


def link_to_nowhere(on_change):
    invite = Invite("127.0.0.1", free_port(), b"", b"")
    return remote.RemoteLink(
        invite, b"", new_conversation, on_change, lambda *sizes: None, print, print, Purse()
    )


def test_the_wait_grows_but_never_misses_a_minute_of_link_and_trying_now_ends_it(monkeypatch):
    monkeypatch.setattr(remote, "_MIN_RETRY_S", 0)

    async def waits_s():
        changed, waits = asyncio.Event(), []
        link = link_to_nowhere(changed.set)
        running = asyncio.create_task(link.run())
        for hurry in [*[link.want] * 12, link.try_now, link.want]:
            while not link.next_attempt_at:
                await changed.wait()
                changed.clear()
            waits.append(link.next_attempt_at - time.time())
            link.next_attempt_at = None
            hurry()
        running.cancel()
        return waits

    *growing, after_trying_now = asyncio.run(waits_s())
    assert growing[0] < 1 and 20 < growing[-1] <= max(growing) <= 30 and after_trying_now < 1


async def test_causes_that_take_turns_are_logged_once_in_an_outage(monkeypatch, caplog):
    errors, is_over = [ConnectionResetError(104, "reset"), OSError(113, "no route")] * 3, asyncio.Event()

    async def dial(*_):
        if not errors:
            is_over.set()
            await asyncio.Future()
        raise errors.pop()

    monkeypatch.setattr(remote, "dial", dial)
    monkeypatch.setattr(remote, "_FIRST_RETRY_S", 0.001)
    caplog.set_level("INFO", remote.log.name)
    link = link_to_nowhere(lambda: None)
    running = asyncio.create_task(link.run())
    await is_over.wait()
    running.cancel()
    assert len(caplog.messages) == len(set(caplog.messages)) == 2
