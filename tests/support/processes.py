"""Real artour processes, and a client that talks through the proxy."""

import asyncio
import http.client
import json
import os
import ssl
import subprocess
import sys
import time
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from email.message import Message
from pathlib import Path
from tempfile import NamedTemporaryFile
from urllib.parse import urlsplit

import tomlkit

from artour import Client
from ssi.identity import fingerprint
from ssi.records import Records, open_database
from tests.support.forks import Fork
from tests.support.programs import free_port
from tests.support.relay import Relay
from wire_protocol.invites import Invite

ROOT = Path(__file__).parents[2]
LAUNCHER = (sys.executable, "-m", "tests.support.launcher")
NAVIGATION = {
    "Accept": "text/html,*/*;q=0.8",
    "Upgrade-Insecure-Requests": "1",
    "Sec-Fetch-Mode": "navigate",
    "Sec-Fetch-Dest": "document",
    "Sec-Fetch-Site": "none",
}


def wait_until(condition, what="the condition", timeout_s=40):
    deadline, pause_s = time.monotonic() + timeout_s, 0.005
    while not (result := condition()):
        assert time.monotonic() < deadline, f"gave up waiting for {what}"
        # Asking often would slow the very process that is waited for.
        time.sleep(pause_s := min(pause_s * 1.3, 0.1))
    return result


def artour(*words, check=True):
    with NamedTemporaryFile("r") as out, NamedTemporaryFile("r") as err:
        process = Fork("artour", words, out.name, err.name, os.getcwd(), os.environ)
        try:
            done = subprocess.CompletedProcess(words, process.wait(120), out.read(), err.read())
        finally:
            process.kill()
    assert "Traceback" not in done.stderr, done.stderr
    assert not check or done.returncode == 0, done.stderr
    return done


@dataclass
class Reply:
    status: int
    headers: Message
    body: bytes

    @property
    def text(self):
        return self.body.decode()

    @property
    def is_hit(self):
        return "artour; hit" in ", ".join(self.headers.get_all("Cache-Status", []))


class End:
    program = LAUNCHER
    working_folder = ROOT

    def __init__(self, data, command, flags, settings, ports):
        self.data, self.port = data, free_port()
        data.mkdir(exist_ok=True)
        (data / "settings.toml").write_text(tomlkit.dumps({command: settings}))
        self._words = [command, "--data", data, "--listen", f"127.0.0.1:{self.port}", *flags]
        self.environment = {**os.environ, "ARTOUR_TEST_PORTS": json.dumps(ports or {})}
        self._log = data.with_suffix(".log")
        self.process = None

    @property
    def log(self):
        return self._log.read_text() if self._log.exists() else ""

    def launch(self):
        self._greetings = self.log.count(f":{self.port}")
        if self.program == LAUNCHER:
            log = self._log
            self.process = Fork(LAUNCHER[-1], self._words, log, log, self.working_folder, self.environment)
            return
        with self._log.open("a") as log:
            command = [*self.program, *map(str, self._words)]
            self.process = subprocess.Popen(
                command, stdout=log, stderr=log, cwd=self.working_folder, env=self.environment
            )

    def wait_until_started(self):
        wait_until(
            lambda: self.log.count(f":{self.port}") > self._greetings or self.process.poll() is not None
        )
        assert self.process.poll() is None, self.log

    def start(self):
        self.launch()
        self.wait_until_started()

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(20) == 0, self.log

    def run(self, *words, check=True):
        return artour("--data", self.data, *words, check=check)

    def stored_bytes(self):
        """All that is on the disk, for showing that something is not."""
        return b"".join(path.read_bytes() for path in self.data.rglob("*") if path.is_file())


class Ssi(End):
    def __init__(self, data, authority, flags=("--allow-net", "127.0.0.0/8"), ports=None, **settings):
        super().__init__(data, "ssi", ["--origin-ca", authority.file, *flags], settings, ports)

    def invite(self, name, port=None):
        """As the command does, without the time that a process takes to start."""

        async def add():
            db = await open_database(folder := self.data / "ssi")
            try:
                return Invite(
                    "127.0.0.1", port or self.port, fingerprint(folder), await Records(db).invite(name)
                )
            finally:
                await db.close()

        # Playwright may have an event loop running in this thread.
        with ThreadPoolExecutor(1) as pool:
            return pool.submit(asyncio.run, add()).result().encode()


class Csi(End):
    proxy_headers = None
    """The log-in that requests give the proxy, if any."""

    def __init__(self, data, authority, flags=(), ports=None, **settings):
        super().__init__(
            data, "csi", ["--origin-ca", authority.file, *flags], {"images": "original", **settings}, ports
        )
        self.call = Client(data).call
        self.link = None
        """The relay to its SSI, once it is paired."""

    def pair_with(self, ssi):
        self.link = Relay(ssi.port)
        self.call("link.pair", invite=ssi.invite(self.data.name, self.link.port))
        self.wait_for_link("up")

    def wait_for_link(self, state):
        def is_there():
            if self.call("link.status")["link"]["state"] == state:
                return True
            # An idle link finds out that it is cut only when it next dials.
            self.call("link.try_now")
            return False

        wait_until(is_there, f"the link to be {state}")

    def cut(self):
        self.link.cut()
        self.wait_for_link("down")

    def reconnect(self):
        self.link.restore()
        self.wait_for_link("up")

    def entries(self):
        return self.call("queue.entries")

    def wait_for_states(self, *states):
        """Until the queue's entries, in order, have exactly these states. Returns them."""
        try:
            wait_until(lambda: [entry["state"] for entry in self.entries()] == list(states))
        except AssertionError:
            raise AssertionError(f"wanted {states}, but the queue is {self.entries()}") from None
        return self.entries()

    def ca_pem(self):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        return opener.open(f"http://127.0.0.1:{self.port}/ca.pem").read().decode()

    def open(self, url, method="GET", headers=None, body=None, timeout_s=60):
        """A response that has not been read yet. Nothing is added to the headers but Host and a length."""
        parts = urlsplit(url)
        if parts.scheme == "https":
            context = ssl.create_default_context(cadata=self.ca_pem())
            connection = http.client.HTTPSConnection(
                "127.0.0.1", self.port, context=context, timeout=timeout_s
            )
            connection.set_tunnel(parts.hostname, parts.port or 443, self.proxy_headers)
            target = url.removeprefix(f"https://{parts.netloc}")
        else:
            connection, target = http.client.HTTPConnection("127.0.0.1", self.port, timeout=timeout_s), url
            headers = {**(self.proxy_headers or {}), **(headers or {})}
        connection.putrequest(method, target, skip_host=True, skip_accept_encoding=True)
        length = {} if body is None else {"Content-Length": len(body)}
        for name, value in {"Host": parts.netloc, **length, **(headers or {}), "Connection": "close"}.items():
            connection.putheader(name, value)
        connection.endheaders(body)
        return connection.getresponse()

    def fetch(self, url, method="GET", headers=None, body=None):
        with self.open(url, method, headers, body) as response:
            return Reply(response.status, response.headers, response.read())

    def navigate(self, url, headers=None):
        return self.fetch(url, headers={**NAVIGATION, **(headers or {})})

    def submit(self, url, body, headers=None):
        form = {"Content-Type": "application/x-www-form-urlencoded", "Sec-Fetch-Site": "same-origin"}
        return self.fetch(url, "POST", {**NAVIGATION, **form, **(headers or {})}, body)


class World:
    """Owns the ends that it starts. None of them may ever log a traceback."""

    def __init__(self, folder, authority):
        self._folder, self._authority, self._ends = folder, authority, []

    def ssi(self, **options):
        return self._started(self._launch(Ssi, options))

    def csi(self, ssi=None, **options):
        """With no `ssi` it runs its own inside."""
        csi = self._started(self._launch(Csi, options))
        if ssi:
            csi.pair_with(ssi)
        return csi

    def pair(self, ports=None, **csi_options):
        ssi = self._launch(Ssi, {"ports": ports})
        return self.csi(ssi, ports=ports, **csi_options), self._started(ssi)

    def close(self):
        for end in self._ends:
            end.kill()
            if getattr(end, "link", None):
                end.link.close()
        for end in self._ends:
            assert "Traceback" not in end.log, end.log

    def _launch(self, kind, options):
        end = kind(self._folder / f"{kind.__name__.lower()}{len(self._ends)}", self._authority, **options)
        self._ends.append(end)
        end.launch()
        return end

    def _started(self, end):
        end.wait_until_started()
        return end
