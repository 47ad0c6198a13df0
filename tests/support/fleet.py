"""Real HAProxy, with the configuration that is shipped, in front of two SSIs and two renderers."""

import os
import re
import shlex
import subprocess
import urllib.request
from contextlib import suppress

from tests.support.processes import ROOT, End, World, wait_until
from tests.support.programs import free_port, need
from tests.support.relay import Relay


def make_render_key(file):
    """By the manual's own line."""
    lines = (ROOT / "docs/fleet.md").read_text().splitlines()
    words = shlex.split(next(line for line in lines if line.startswith("openssl ")))
    need("openssl", "openssl")
    subprocess.run(
        [file if word == "render.pem" else word for word in words], check=True, capture_output=True
    )
    return file


class Renderer(End):
    def __init__(self, data, key):
        super().__init__(data, "renderer", [], {}, None)
        self._words = ["renderer", "--listen", f"127.0.0.1:{self.port}", "--key", key]


class Fleet:
    """`ssis[0]` is the default."""

    def __init__(self, folder, authority):
        self.world, self.folder = World(folder, authority), folder
        self.port, self.render_port, self._health_port = free_port(), free_port(), free_port()
        self.ssis, self.renderers, self._haproxy = [], [], None

    def start(self):
        haproxy, _ = need("haproxy", "haproxy"), need("chromium", "chromium")
        key = make_render_key(self.folder / "render.pem")
        self.renderers = [Renderer(self.folder / f"renderer{number}", key) for number in range(2)]
        for renderer in self.renderers:
            renderer.launch()
        common = {"render_at": f"127.0.0.1:{self.render_port}", "render_key": str(key), "renderers": 1}
        self.ssis = [
            self.world.ssi(server_name=f"ssi-{number}", min_watch_interval="0.1s", **common)
            for number in range(2)
        ]
        for renderer in self.renderers:
            renderer.wait_until_started()
        ports = {"LISTEN": self.port, "RENDER_LISTEN": self.render_port, "HEALTH_LISTEN": self._health_port}
        ports |= {f"SSI_{number}": each.port for number, each in enumerate(self.ssis)}
        ports |= {f"RENDERER_{number}": each.port for number, each in enumerate(self.renderers)}
        settings = {name: f"127.0.0.1:{port}" for name, port in ports.items()} | {"MAX_CONNECTIONS": "100"}
        self._haproxy = subprocess.Popen(
            [haproxy, "-f", ROOT / "deploy/haproxy.cfg"], env=os.environ | settings
        )
        wait_until(lambda: self.passing_checks() == 4, "every health check to pass")

    def passing_checks(self):
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with suppress(OSError), opener.open(f"http://127.0.0.1:{self._health_port}/metrics") as reply:
            metrics = reply.read().decode()
            marks = r'check_status\{.*"L6OK"', r'status\{.*"UP"'
            return min(len(re.findall(rf"(?m)^haproxy_server_{mark}\}} 1$", metrics)) for mark in marks)

    def device(self, ssi, *, is_named=True):
        """Its link is a relay to the balancer."""
        csi = self.world.csi(pages="full")
        csi.link, csi.name = Relay(self.port), csi.data.name
        if is_named:
            invite = ssi.run("invite", csi.name, "--address", f"127.0.0.1:{csi.link.port}").stdout
        else:
            invite = ssi.invite(csi.name, csi.link.port)
        csi.call("link.pair", invite=invite)
        csi.wait_for_link("up")
        return csi

    def close(self):
        if self._haproxy:
            self._haproxy.kill()
            self._haproxy.wait()
        for renderer in self.renderers:
            if renderer.process and renderer.process.poll() is None:
                renderer.stop()
        self.world.close()
        assert not [each.log for each in self.renderers if "Traceback" in each.log]
