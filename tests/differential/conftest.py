"""Shows every variant to Chromium: directly, through a pair, and through that pair with its link cut."""

import os
import random
import re
from contextlib import ExitStack, closing
from types import SimpleNamespace
from typing import NamedTuple

import pytest

from tests.differential.handshakes import BARE_ROOT, ROOT, handshakes
from tests.differential.pages import pages
from tests.differential.replies import replies
from tests.support.browser import chromium, chromium_trusting
from tests.support.http2_origin import Http2Origin
from tests.support.origin import HTML, Origin
from tests.support.pictures import SCRIPT
from tests.support.processes import World, wait_until

SEED = int(os.environ.get("ARTOUR_DIFFERENTIAL_SEED", "1"))
MIXED_REPLIES, MIXED_PAGES = 70, 20
_PAGE_FIELDS = ("Referer", "Origin", "Sec-Fetch-Site", "Sec-Fetch-Mode", "Sec-Fetch-Dest")

_FLAGS = ["--disable-gpu", "--disable-site-isolation-trials"]

# A frame or a script for each address, a few at a time. Of one that was refused there is nothing to read.
_LOAD_ALL = """async uses => {
    const shown = {}, waiting = Object.entries(uses);
    const read = each => (each.title || each.contentDocument?.body?.textContent || "").trim();
    const load = async () => {
        for (let next; next = waiting.pop(); ) {
            const element = document.createElement(next[1] == "frame" ? "iframe" : "script");
            let poll, earlier;
            await new Promise(done => {
                element.onload = element.onerror = done;
                // A frame whose body breaks off fires no event, so it is done when its text stands still.
                const look = () => earlier && earlier == read(element) ? done() : earlier = read(element);
                poll = setInterval(look, 500);
                setTimeout(done, 20000);
                element.src = next[0];
                document.body.append(element);
            });
            clearInterval(poll);
            shown[next[0]] = read(element).startsWith("reply") ? read(element) : null;
            element.remove();
        }
    };
    await Promise.all([...Array(6)].map(load));
    return shown;
}"""
_DESCRIBE = """async () => {
    document.body.offsetHeight;
    await document.fonts.ready;
    return {
        address: location.href,
        text: document.body.innerText,
        pictures: [...document.images].map(each => each.naturalWidth),
        colours: [...document.querySelectorAll("p")].map(each => getComputedStyle(each).color),
        scripts: (window.ran ?? []).sort(),
    };
}"""


class Shown(NamedTuple):
    replies: list
    handshakes: list
    pages: list


class Web:
    """The variants and their servers. Each visit has its own folder, so that no cache joins two of them."""

    def __init__(self, stack, folder, authority):
        def serving(origin):
            origin.fallback = self._answer
            return stack.enter_context(closing(origin))

        chance = random.Random(SEED)
        self.replies, self.pages = replies(chance, MIXED_REPLIES), pages(chance, MIXED_PAGES)
        self.sites = {"http": Origin(), "https": Origin(authority), "h2": Http2Origin(authority)}
        self.sites = {way: serving(site) for way, site in self.sites.items()}
        self.ports = {"80": self.sites["http"].port, "443": self.sites["h2"].port}
        made = handshakes(folder, self.sites["http"])
        self.handshakes = {name: (host, serving(Origin(showing))) for name, (host, showing) in made.items()}

    def show_replies(self, tab, visit):
        """What was shown of each reply, and then of each handshake."""
        urls = [self.sites[each.way].url(f"/{visit}/r{n}/start") for n, each in enumerate(self.replies)]
        secure = [site.url(f"/{visit}/script", host) for host, site in self.handshakes.values()]
        shown = {}
        for way, site in self.sites.items():
            uses = {url: each.use for url, each in zip(urls, self.replies, strict=True) if each.way == way}
            tab.goto(site.url("/blank"))
            # Over plain http a frame passes for a page, so it would be pushed any scripts that came before.
            for use in "frame", "script":
                shown |= tab.evaluate(_LOAD_ALL, {url: use for url in uses if uses[url] == use})
        shown |= tab.evaluate(_LOAD_ALL, dict.fromkeys(secure, "script"))
        for cookie in sorted(tab.context.cookies(), key=str):
            for url in urls:
                if url.endswith(f"{cookie['path']}/start") and shown[url]:
                    shown[url] += f" with {cookie['name']}={cookie['value']}"
        return [shown[url] for url in urls], [shown[url] for url in secure]

    def page_urls(self, visit):
        return [f"{each.scheme}://site.test/{visit}/p{n}/start" for n, each in enumerate(self.pages)]

    def show_pages(self, tab, visit):
        shown = []
        for url in self.page_urls(visit):
            tab.goto(url)
            shown.append(
                {key: str(value).replace(visit, "$") for key, value in tab.evaluate(_DESCRIBE).items()}
            )
        return shown

    def asked_for_replies(self, visit):
        """Every field of every request, as it was spelled and in its order."""
        return self._asked(f"/{visit}/r", self.replies, lambda asked: str(asked.headers).splitlines())

    def asked_for_pages(self, visit):
        def describe(asked):
            is_page = asked.path.endswith(("/start", "/end"))
            # The manual lists two differences: the formats of a queued picture, and an inline style's referrer.
            names = _PAGE_FIELDS[asked.path.endswith("-styled.png") :]
            return [] if is_page else [asked.headers["Accept"][:5], *(asked.headers[name] for name in names)]

        return self._asked(f"/{visit}/p", self.pages, describe)

    def _asked(self, start, variants, describe):
        seen = [set() for _ in variants]
        for way, site in self.sites.items():
            for asked in site.asked:
                if found := re.match(rf"{start}(\d+)/", asked.path):
                    host = asked.headers["Host"] or asked.headers[":authority"]
                    line = f"{way} {host}{asked.target} {describe(asked)}"
                    seen[int(found[1])].add(line.replace(start.split("/")[1], "$"))
        return seen

    def _answer(self, asked):
        if found := re.match(r"/(\w+/([rp])(\d+))/", asked.path):
            number = int(found[3])
            if found[2] == "r":
                return self.replies[number].answer(asked, number)
            return self.pages[number].answer(asked, found[1])
        if asked.path.endswith("/script"):
            return 200, SCRIPT, "document.currentScript.title = 'reply'"
        return (200, HTML, "<body>") if asked.path == "/blank" else (404, {}, b"")


@pytest.fixture(scope="package")
def seen(tmp_path_factory, authority):
    """What the browser showed and what the sites were asked, by the way that it went."""
    folder, seen = tmp_path_factory.mktemp("differential"), SimpleNamespace()
    trusted = [authority.file.read_bytes(), ROOT.pem, BARE_ROOT.pem]
    (bundle := folder / "trusted.pem").write_bytes(b"".join(trusted))
    with ExitStack() as stack:
        seen.web = web = Web(stack, folder, authority)
        csi, _ = stack.enter_context(closing(World(folder, SimpleNamespace(file=bundle)))).pair(web.ports)
        rules = [f"MAP *.test:{port} 127.0.0.1:{real}" for port, real in web.ports.items()]
        names = f"--host-resolver-rules={','.join(rules)},MAP *.test 127.0.0.1,MAP *.test. 127.0.0.1"
        with chromium_trusting(
            lambda: trusted, folder / "alone", args=[*_FLAGS, names, "--no-proxy-server"]
        ) as browser:
            tab = browser.pages[0]
            seen.direct = Shown(*web.show_replies(tab, "DIRECT"), web.show_pages(tab, "DIRECT"))
        with chromium(csi, folder / "paired", args=_FLAGS) as browser:
            tab = browser.pages[0]
            seen.live = Shown(*web.show_replies(tab, "LIVE"), web.show_pages(tab, "LIVE"))
            csi.call("queue.add", urls=web.page_urls("QUEUED"))
            wait_until(lambda: not csi.call("queue.summary")["counts"]["outstanding"])
            seen.entries = csi.entries()
            csi.cut()
            browser.new_cdp_session(tab).send("Network.clearBrowserCache")
            seen.offline = Shown(*web.show_replies(tab, "LIVE"), web.show_pages(tab, "QUEUED"))
    return seen
