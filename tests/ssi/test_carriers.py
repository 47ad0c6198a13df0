import asyncio

from ssi.carriers import Carriers
from wire_protocol.conversation import Conversation
from wire_protocol.messages import Tunnel
from wire_protocol.pace import Pace
from wire_protocol.streams import Priority

BODY = "site.test", b"name"


async def test_on_a_metered_link_a_queued_body_is_hurried_and_waited_for_whoever_else_gave_it_up():
    conversation, carriers = Conversation(is_client=False, pace=Pace.local(), on_stream=print), Carriers()
    queued, abandoned, live = (
        conversation.open(Tunnel("site.test", 443), each)
        for each in (Priority.BACKGROUND, Priority.EMBED, Priority.EMBED)
    )
    for stream in queued, abandoned:
        with carriers.carrying(*BODY, stream):
            await stream.write(bytes(1000))
    abandoned.reset()
    await asyncio.wait_for(carriers.wait_for_others(*BODY, live), 5)

    conversation.pace.is_metered = True
    waiting = asyncio.create_task(carriers.wait_for_others(*BODY, live))
    await asyncio.sleep(0)
    assert not waiting.done() and queued.priority == Priority.EMBED
    conversation.pull(10_000)
    await asyncio.wait_for(waiting, 5)
    assert queued.priority == Priority.BACKGROUND
