"""The desktop notification, through the real notify-send and a session bus of the test's own."""

import subprocess

import pytest
from jeepney import HeaderFields, MessageType, message_bus, new_method_return
from jeepney.io.blocking import open_dbus_connection

from tests.support.programs import need

REPLIES = {
    "GetServerInformation": ("ssss", ("desktop", "tests", "1", "1.2")),
    "GetCapabilities": ("as", (["body", "body-markup"],)),
    "Notify": ("u", (1,)),
}


@pytest.fixture
def desktop(tmp_path, monkeypatch):
    need("notify-send", "libnotify-bin")
    command = [
        need("dbus-daemon", "dbus-daemon"),
        "--session",
        "--print-address",
        f"--address=unix:dir={tmp_path}",
    ]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as bus:
        try:
            monkeypatch.setenv("DBUS_SESSION_BUS_ADDRESS", address := bus.stdout.readline().strip())
            with open_dbus_connection(address) as connection:
                connection.send_and_get_reply(message_bus.RequestName("org.freedesktop.Notifications"))
                yield connection
        finally:
            bus.kill()


def next_notification(desktop):
    """Its summary and its body."""
    while True:
        call = desktop.receive(timeout=40)
        if call.header.message_type is MessageType.method_call:
            name = call.header.fields[HeaderFields.member]
            desktop.send(new_method_return(call, *REPLIES.get(name, ())))
            if name == "Notify":
                return call.body[3:5]


def test_a_result_is_announced_and_its_title_stays_text(desktop, world, origin):
    world.csi().call("queue.add", urls=[origin.serve("/", r"<title>&lt;b>Tides\n &amp; März</title>")])
    summary, body = next_notification(desktop)
    assert summary == "artour" and body.startswith(r"Ready: &lt;b&gt;Tides\n &amp; März.")
