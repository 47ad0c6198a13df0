"""Real Firefox, opened by `artour browser` and driven over WebDriver BiDi."""

import itertools
import json
import os
import re
import signal
from contextlib import contextmanager, suppress
from unittest.mock import patch

from websockets.sync.client import connect

from tests.support.processes import wait_until
from tests.support.programs import need


class Refused(Exception):
    """Firefox would not carry out a command, as while one page gives way to the next."""


class Tab:
    def __init__(self, socket):
        self._socket, self._numbers = socket, itertools.count()
        self._call("session.new", capabilities={"alwaysMatch": {"unhandledPromptBehavior": "accept"}})
        self._context = self._call("browsingContext.create", type="tab")["context"]

    def goto(self, url):
        self._call("browsingContext.navigate", context=self._context, url=url, wait="complete")

    def reload(self):
        self._call("browsingContext.reload", context=self._context, wait="complete")

    def delete_cookies(self):
        self._call("storage.deleteCookies")

    def evaluate(self, script):
        """Its value, by way of JSON."""
        result = self._evaluate(f"(async () => JSON.stringify(await ({script}) ?? null))()")
        return json.loads(result["value"])

    def wait_for(self, script):
        def value():
            with suppress(Refused):
                return self.evaluate(f"document.readyState == 'complete' && ({script})")

        return wait_until(value, script, 60)

    def wait_for_text(self, text):
        self.wait_for(f"document.body.innerText.includes({json.dumps(text)})")

    def click(self, selector):
        """Aims again if no click reached the element, as when the page moves or is not yet painted."""
        wait_until(lambda: self._click_reaches(selector), f"a click to reach {selector}")

    def _click_reaches(self, selector):
        noting = "addEventListener('click', () => window.isUnclicked = false, window.isUnclicked = true)"
        element = self._element(selector, "scrollIntoView({block: 'center'})", noting)
        move = {"type": "pointerMove", "x": 0, "y": 0, "origin": {"type": "element", "element": element}}
        self._act("pointer", [move, {"type": "pointerDown", "button": 0}, {"type": "pointerUp", "button": 0}])
        # A page that has given way to the next has no such flag.
        with suppress(Refused):
            return not self.evaluate("window.isUnclicked")
        return True

    def fill(self, selector, text):
        self._element(selector, "focus()", "select()")
        keys = text.replace("\n", "\ue006")
        self._act("key", [{"type": kind, "value": key} for key in keys for kind in ("keyDown", "keyUp")])

    def attach(self, selector, file):
        self._call(
            "input.setFiles", context=self._context, element=self._element(selector), files=[str(file)]
        )

    def _element(self, selector, *calls):
        finding = f"document.querySelector({json.dumps(selector)})"
        self.wait_for(f"!!{finding}")
        steps = [*(f"{finding}.{call}" for call in calls), finding]
        return {"sharedId": self._evaluate(", ".join(steps))["sharedId"]}

    def _act(self, kind, actions):
        source = {"type": kind, "id": kind, "actions": actions}
        self._call("input.performActions", context=self._context, actions=[source])

    def _evaluate(self, script):
        target = {"context": self._context}
        outcome = self._call("script.evaluate", expression=script, target=target, awaitPromise=True)
        if outcome["type"] == "exception":
            raise Refused(outcome["exceptionDetails"]["text"])
        return outcome["result"]

    def _call(self, method, **parameters):
        number = next(self._numbers)
        self._socket.send(json.dumps({"id": number, "method": method, "params": parameters}))
        while (reply := json.loads(self._socket.recv(90))).get("id") != number:
            pass
        if reply["type"] == "error":
            raise Refused(f"{method}: {reply['message']}")
        return reply["result"]


@contextmanager
def firefox(csi, home):
    """Yields a tab."""
    need("certutil", "libnss3-tools")
    words = "--browser", need("firefox-esr", "firefox-esr"), "--", "--headless", "--remote-debugging-port=0"
    with patch.dict(os.environ, HOME=str(home)):
        process_id = int(re.search(r"process (\d+)", csi.run("browser", *words).stdout)[1])
    try:
        log = csi.data / "browsers" / "firefox.log"
        address = wait_until(lambda: re.search(r"(ws://\S+)\n", log.read_text()), "Firefox to listen", 90)[1]
        with connect(f"{address}/session", proxy=None, open_timeout=60, ping_interval=None) as socket:
            yield Tab(socket)
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process_id, signal.SIGKILL)
