"""People on one CSI, and clients that keep cookies as a browser does."""

import base64
import copy
import re
import time
from urllib.parse import urlencode

from artour_core.browsing.cookies import Jar

OWN = "http://artour.web.express"


def as_person(csi, name, password):
    """The same CSI, reached with this log-in."""
    client = copy.copy(csi)
    token = base64.b64encode(f"{name}:{password}".encode()).decode()
    client.proxy_headers = {"Proxy-Authorization": f"Basic {token}"}
    return client


def add_person(csi, name, admin=False):
    return as_person(csi, **csi.call("people.add", name=name, admin=admin))


def press(client, call, **fields):
    """Makes a call as a page's button does, and returns the text of the page that follows."""
    token = re.search(r'name="_token" value="(\w+)"', client.navigate(f"{OWN}/").text)[1]
    path = call if call.startswith("/") else f"/do/{call}"
    reply = client.submit(OWN + path, urlencode({"_token": token, **fields}).encode(), {"Origin": OWN})
    return client.navigate(OWN + reply.headers["Location"]).text if reply.status == 303 else reply.text


class Window:
    """A browser's profile, with its own cookies."""

    def __init__(self, client):
        self.client, self.jar = client, Jar()

    def restart(self):
        self.jar = Jar(cookie for cookie in self.jar.cookies if cookie.expires_at)

    def navigate(self, url, headers=None):
        return self._took(url, self.client.navigate(url, self._with_cookies(url, headers)))

    def fetch(self, url, headers=None):
        return self._took(url, self.client.fetch(url, headers=self._with_cookies(url, headers)))

    def submit(self, url, body, headers=None):
        return self._took(url, self.client.submit(url, body, self._with_cookies(url, headers)))

    def _with_cookies(self, url, headers):
        cookies = self.jar.header_for(url, time.time())
        return {**({"Cookie": cookies} if cookies else {}), **(headers or {})}

    def _took(self, url, reply):
        self.jar.take_set_cookies(url, reply.headers.get_all("Set-Cookie", []), time.time())
        return reply
