import socket
import threading

from tests.support.origin import HTML
from tests.support.processes import NAVIGATION, wait_until


def test_a_late_cookie_outlasts_a_navigation_that_the_user_stopped(csi, plain_origin):
    old, hung_up = {"Cookie": "session=the-first-value"}, threading.Event()

    def waiting(asked):
        try:
            asked.handler.rfile.read(1)
        finally:
            hung_up.set()

    url = plain_origin.serve("/", b"saved", {**HTML, "Set-Cookie": "session=the-second-value; Path=/"})
    csi.cut()
    csi.navigate(url, old)
    csi.reconnect()
    csi.wait_for_states("done")
    fields = "".join(f"{name}: {value}\r\n" for name, value in {"Host": "x", **NAVIGATION, **old}.items())
    with socket.create_connection(("127.0.0.1", csi.port)) as browser:
        browser.sendall(f"GET {plain_origin.serve('/slow', waiting)} HTTP/1.1\r\n{fields}\r\n".encode())
        wait_until(lambda: plain_origin.requests("/slow"))
    assert hung_up.wait(40)
    reply = csi.navigate(plain_origin.serve("/next", b"next"), old)
    assert plain_origin.requests("/next")[0].headers["Cookie"] == "session=the-second-value"
    assert reply.headers["Set-Cookie"].startswith("session=the-second-value")
