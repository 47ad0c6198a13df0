import pytest

from ssi.services import Services
from ssi.serving import open_session
from ssi.session import Device
from ssi.settings import SsiSettings
from wire_protocol.coding.coders import Coder
from wire_protocol.connection import join
from wire_protocol.conversation import Conversation
from wire_protocol.pace import Pace

CODERS = frozenset({Coder.RAW, Coder.ZSTD})


@pytest.fixture
async def services(tmp_path):
    """An SSI in this process."""
    opened = await Services.open(tmp_path, SsiSettings())
    yield opened
    await opened.close()


@pytest.fixture
def connect(services):
    """Gives a new device's end of a conversation with that SSI, and the SSI's session."""

    def connect(device_id=1, on_stream=print):
        session = open_session(services, Device(services, device_id), Pace(CODERS, 10**8))
        conversation = Conversation(is_client=True, pace=Pace(CODERS), on_stream=on_stream)
        join(conversation, session.conversation)
        return conversation, session

    return connect
