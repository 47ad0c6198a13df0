"""The budget is a limit, by the count of a relay that knows nothing of it."""

import random
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from websockets.sync.client import connect
from websockets.sync.server import serve

from tests.support.costs import FILE, choices, noise
from tests.support.origin import HTML
from tests.support.processes import wait_until

OVERSHOOT_BYTES = 64_000
SIZE = 300_000
# The least that TCP and IP add to what the relay sees.
BILLED = 1 + 52 / 1448


def echo(websocket):
    for message in websocket:
        websocket.send(message)


class Traffic:
    """Every kind at once. What cannot wait in the queue is opened first, and moves no bytes until `go` is set."""

    def __init__(self, csi, origin, seed, stack):
        self._csi, self._origin, self._seed, self._stack = csi, origin, seed, stack
        self.go, self.payload_bytes = threading.Event(), 0
        self.checks = [self._download(), self._events(), self._tunnel(), self._websocket()]
        self.checks += [self._page_with_pushes, self._queued_pages, self._package, self._form]

    def _data(self, label, times=1):
        self.payload_bytes += SIZE * times
        return noise(SIZE, f"{self._seed} {label}")

    def _opened(self, label, headers):
        data = self._data(label)

        def later():
            yield data[:1]
            self.go.wait(30)
            yield data[1:]

        url = self._origin.serve(f"/{label}", later(), headers)
        response = self._stack.enter_context(self._csi.open(url))
        return lambda: response.read() == data

    def _download(self):
        return self._opened("download", FILE)

    def _events(self):
        return self._opened("events", {"Content-Type": "text/event-stream"})

    def _tunnel(self):
        up, down = b"\0" + self._data("up"), self._data("down")
        listener = self._stack.enter_context(socket.create_server(("127.0.0.1", 0)))
        near = self._stack.enter_context(socket.create_connection(("127.0.0.1", self._csi.port)))
        where = f"site.test:{listener.getsockname()[1]}"
        near.sendall(f"CONNECT {where} HTTP/1.1\r\nHost: {where}\r\n\r\n".encode())
        near.recv(1000)
        near.sendall(up[:1])
        far = self._stack.enter_context(listener.accept()[0])

        def check():
            for sock, data in (near, up[1:]), (far, down):
                threading.Thread(target=sock.sendall, args=[data], daemon=True).start()
            with far.makefile("rb") as sent, near.makefile("rb") as received:
                return (sent.read(len(up)), received.read(len(down))) == (up, down)

        return check

    def _websocket(self):
        data, server = self._data("socket", 2), self._stack.enter_context(serve(echo, "127.0.0.1", 0))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        url, proxy = f"ws://site.test:{server.socket.getsockname()[1]}/", f"http://127.0.0.1:{self._csi.port}"
        websocket = self._stack.enter_context(connect(url, proxy=proxy, compression=None))
        return lambda: websocket.send(data) or websocket.recv(50) == data

    def _page(self, label):
        """Its address, its embed's, and the embed's bytes."""
        data, host = self._data(label), f"{label}{self._seed}.test"
        self._origin.serve(
            f"/{label}.js", data, {"Content-Type": "text/javascript", "Cache-Control": "max-age=99"}
        )
        self._origin.serve(f"/{label}", f"<title>{label}</title><script src=/{label}.js></script>")
        return self._origin.url(f"/{label}", host), self._origin.url(f"/{label}.js", host), data

    def _has(self, url, data):
        return wait_until(lambda: (reply := self._csi.fetch(url)).status == 200 and reply).body == data

    def _page_with_pushes(self):
        page, embed, data = self._page("pushed")
        wait_until(lambda: self._csi.navigate(page).status == 200)
        return self._has(embed, data)

    def _finish(self, ids):
        wait_until(lambda: {each["state"] for each in self._csi.call("queue.describe", ids=ids)} == {"done"})

    def _queued_pages(self):
        pages = [self._page(f"queued{number}x") for number in range(3)]
        self._finish([each["id"] for each in self._csi.call("queue.add", urls=[each[0] for each in pages])])
        return all(self._has(embed, data) for _, embed, data in pages)

    def _package(self):
        (page, embed, data), name = self._page("package"), f"package{self._seed}"
        self._csi.call("package.add", name=name, urls=[page], rules={"scripts": "off"})
        wait_until(lambda: self._csi.call("package.progress", name=name)["state"] == "done")
        return self._has(embed, data)

    def _form(self):
        data = self._data("form")
        self._csi.submit(self._origin.serve("/form", "Thank you"), data, FILE)
        return [each.body for each in wait_until(lambda: self._origin.requests("/form"))] == [data]


@pytest.mark.parametrize("seed", range(3))
def test_all_kinds_of_traffic_stop_at_each_budget_and_finish_exact(csi, origin, profile, seed):
    chance, before, stops = random.Random(seed), csi.link.total_bytes, 0
    csi.link.bytes_per_s = [None, 2_000_000, None][seed]
    profile(ask_above_mb=0, price_per_mb=5, budget_money=5e-6 * (budget := chance.randrange(40_000, 300_000)))
    with ThreadPoolExecutor(8) as pool, ExitStack() as stack:
        traffic = Traffic(csi, origin, seed, stack)
        results = [pool.submit(check) for check in traffic.checks]
        traffic.go.set()

        def is_done():
            return all(each.done() for each in results)

        while wait_until(lambda: is_done() or "Nothing crosses" in csi.call("link.status")["warning"]):
            time.sleep(0.15)
            assert (csi.link.total_bytes - before) * BILLED < budget + OVERSHOOT_BYTES
            if is_done():
                break
            budget += chance.randrange(20_000, 900_000)
            profile(budget_money=5e-6 * budget)
            stops += 1
    assert [each.result() for each in results] == [True] * 8 and stops > 3
    assert csi.link.total_bytes - before < 1.05 * traffic.payload_bytes


@pytest.mark.parametrize("reloads_after_s", [0, 0.5])
def test_a_page_that_is_queued_at_the_budget_and_reloaded_too_brings_its_embeds_once(
    csi, origin, profile, reloads_after_s
):
    host, data = f"reloaded{reloads_after_s}.test", noise(SIZE, reloads_after_s)
    origin.serve("/app.js", data, {"Content-Type": "text/javascript", "Cache-Control": "max-age=99"})
    is_spent = threading.Event()
    origin.serve("/", lambda _: is_spent.wait(30) and (200, HTML, "<script src=/app.js></script>"))
    profile(budget_mb=0.05, ask_above_mb=0)
    csi.link.bytes_per_s, before = 300_000, csi.link.total_bytes
    with ThreadPoolExecutor(1) as pool:
        stopped = pool.submit(csi.navigate, page := origin.url("/", host))
        wait_until(lambda: origin.requests("/"))
        download = csi.open(origin.serve("/chart", chart := noise(60_000, host), FILE))
        assert stopped.result().status != 200 and len(csi.entries()) == 1
    is_spent.set()
    wait_until(lambda: origin.requests("/app.js"))
    profile(budget_mb=5)
    time.sleep(reloads_after_s)
    wait_until(lambda: csi.navigate(page).status == 200)
    assert (csi.fetch(origin.url("/app.js", host)).body, download.read()) == (data, chart)
    wait_until(lambda: all(each["state"] == "done" for each in csi.entries()))
    assert csi.link.total_bytes - before < 1.05 * (len(data) + len(chart))


def test_a_spent_link_is_not_dialled_and_a_yes_is_for_an_amount(csi, origin, profile):
    profile(budget_mb=0.05, ask_above_mb=0)
    data = noise(400_000)
    download = csi.open(origin.serve("/chart", data, FILE))
    wait_until(lambda: "Nothing crosses" in csi.call("link.status")["link"]["cause"])
    assert "Link:  budget spent (" in csi.run("status").stdout
    csi.link.break_connections()
    before = csi.link.total_bytes, csi.link.connections
    csi.call("link.try_now")
    assert "Your form is queued" in csi.submit(origin.serve("/form", "Thanks"), b"a=1").text
    question = csi.navigate(origin.serve("/page", "page"))
    assert "Browse for 100 kB more" in question.text
    by_script = csi.navigate(choices(question)[0], {"User-Agent": "Mozilla/5.0"})
    assert (
        by_script.headers["Location"].endswith("/meter/")
        and "Nothing crosses" in csi.call("link.status")["warning"]
    )
    assert (csi.link.total_bytes, csi.link.connections) == before
    csi.navigate(choices(question)[0])
    wait_until(lambda: csi.link.total_bytes > before[0] + 80_000)
    wait_until(lambda: "Nothing crosses" in csi.call("link.status")["warning"])
    assert csi.link.total_bytes < before[0] + 120_000 and not origin.requests("/form")
    csi.call("meter.allow_more", mb=0.5)
    assert download.read() == data
    csi.wait_for_states("done")


def test_connections_that_carry_nothing_are_made_ever_less_often(csi, origin):
    csi.fetch(origin.serve("/warm", noise(200_000), FILE))
    csi.link.cut_every_bytes, csi.link.bytes_per_s = 4000, 250_000
    before = csi.link.connections
    csi.call("queue.add", urls=[origin.serve("/file", noise(300_000), FILE)])
    wait_until(lambda: "breaks before anything has crossed" in csi.call("link.status")["link"]["cause"])
    for _ in range(15):
        csi.fetch(origin.url("/poll"))
        time.sleep(0.1)
    assert csi.link.connections - before < 12
    csi.link.cut_every_bytes = csi.link.bytes_per_s = None
    csi.call("link.try_now")
    csi.wait_for_states("done")


def test_opening_the_overview_finds_out_that_an_idle_links_server_is_gone(world):
    # Any work that an earlier test had left would keep the link from being idle.
    csi, _ = world.pair()

    def state():
        return csi.call("link.status")["link"]["state"]

    for _ in range(7):
        before = csi.link.connections
        csi.link.break_connections()
        wait_until(lambda n=before: csi.link.connections > n or csi.call("link.try_now"))
        csi.wait_for_link("up")
    csi.link.cut()
    wait_until(lambda: state() == "idle")
    csi.navigate("http://artour.web.express/")
    wait_until(lambda: state() == "down", timeout_s=10)
