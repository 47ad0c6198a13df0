import socket
from contextlib import closing

import pytest

from ssi.origins import network
from ssi.origins.client import Origins
from ssi.origins.trust import Trust


@pytest.fixture(autouse=True)
def loopback_names(monkeypatch):
    async def look_up(host, port):
        return socket.getaddrinfo("127.0.0.1", port, type=socket.SOCK_STREAM)

    monkeypatch.setattr(network, "look_up", look_up)


@pytest.fixture(scope="module")
def trust(authority):
    return Trust(str(authority.file))


@pytest.fixture
async def origins(trust):
    with closing(Origins(network.OPEN, trust)) as made:
        yield made
