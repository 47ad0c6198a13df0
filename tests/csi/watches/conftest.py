"""A pair whose SSI lets watches look often, read one folder, and notify one site and one mail domain."""

from contextlib import closing
from email import message_from_bytes, policy

import pytest
from aiosmtpd.controller import Controller

from tests.support.origin import Origin
from tests.support.processes import World
from tests.support.programs import free_port


class Mailbox:
    def __init__(self):
        self.messages, self.port = [], free_port()

    async def handle_DATA(self, server, session, envelope):
        self.messages.append(message_from_bytes(envelope.content, policy=policy.default))
        return "250 OK"


@pytest.fixture(scope="module")
def mailbox():
    box = Mailbox()
    server = Controller(box, "127.0.0.1", box.port, server_hostname="mail.test", ready_timeout=60)
    server.start()
    yield box
    server.stop()


@pytest.fixture(scope="module")
def hooks():
    with closing(Origin()) as site:
        yield site


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("root")


@pytest.fixture(scope="module")
def module_world(tmp_path_factory, authority):
    with closing(World(tmp_path_factory.mktemp("pair"), authority)) as made:
        yield made


@pytest.fixture(scope="module")
def module_pair(module_world, root, hooks, mailbox):
    ssi = module_world.ssi(
        flags=("--allow-net", "127.0.0.0/8", "--min-watch-interval", "0.1s"),
        watch_roots=[str(root)],
        watch_targets=[hooks.url("/hooks"), "mailto:*@ship.test"],
        smtp_url=f"smtp://127.0.0.1:{mailbox.port}",
    )
    return module_world.csi(ssi, status_bar=True), ssi


@pytest.fixture
def csi(csi):
    yield csi
    for watch in csi.call("watch.all"):
        csi.call("watch.delete", id=watch["id"])
