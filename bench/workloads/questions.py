"""A question whose answer is spread over 50 pages of the Python manual, asked as a recipe and as a shipped query.

The baseline, in the browser's column, is a script on the laptop that fetches the same pages with gzip over one
kept-alive connection. artour's times are those of its commands, from their start to their exit. Each question goes to
a host of its own, so neither gains from what the SSI fetched for the other, and each must show that it read all the
pages.
"""

import gzip
import json
import re
import ssl
from contextlib import closing
from html import unescape
from http.client import HTTPSConnection
from pathlib import Path

from bench import manuals, origins
from bench.link.network import WIRED_ADDRESS
from bench.machine import Failed
from bench.rig import Rig
from bench.workload import Figure, Workload

ROOT = Path(manuals.PYTHON.root)
PAGES = 50
HOSTS = {"recipe": "recipe.test", "query": "query.test"}
RECIPE = f"""
start = "https://{HOSTS["recipe"]}/library/index.html"
follow.page = "(//li[@class='toctree-l2']/a[not(contains(@href, '#'))])[position() < {PAGES}]"

[steps.page.fields]
address = "extract url"
title = "h1 >> nth 1"
summary = "h1 >> across p >> stay unless 'Source code' >> nth 1"
"""
WORD = "thread*"


def _paths() -> list[str]:
    """The library's table of contents, and the first pages of its chapters."""
    names = re.findall(r'toctree-l2"><a [^>]*href="([^"#]+)"', (ROOT / "library/index.html").read_text())
    return [f"/library/{name}" for name in ["index.html", *names[: PAGES - 1]]]


def _query() -> str:
    """The language cannot count links, so it names them by their text."""
    index = (ROOT / "library/index.html").read_text()
    texts = re.findall(r'toctree-l2"><a [^>]*href="[^"#]+">(.*?)</a>', index)[: PAGES - 1]
    links = " | ".join(f'LINK("{unescape(re.sub("<[^>]*>", "", text))}")' for text in texts)
    start = f"https://{HOSTS['query']}/library/index.html"
    return f'SELECT {{"{WORD}"}} START {start} WHERE DOC_OF(START) ({links}) DOC_OF("{WORD}")'


def _fetch_all(rig: Rig) -> None:
    context = ssl.create_default_context(cafile=rig.route.ca)
    context.check_hostname = False
    with rig.timing(*HOSTS), closing(HTTPSConnection(WIRED_ADDRESS, context=context)) as connection:
        for path in _paths():
            connection.request("GET", path, headers={"Host": HOSTS["recipe"], "Accept-Encoding": "gzip"})
            if gzip.decompress(connection.getresponse().read()) != (ROOT / path[1:]).read_bytes():
                raise Failed(f"{path} came wrong")


def _ask(rig: Rig) -> None:
    answers = {}
    for kind, text in ("recipe", RECIPE), ("query", _query()):
        (file := rig.laptop.folder / kind).write_text(text)
        with rig.timing(kind):
            printed = rig.pair.command(kind, "run", file, "--json")
        answers[kind] = json.loads(printed)
    rows, answer = [row["cells"] for row in answers["recipe"]["rows"]], answers["query"]["answer"]
    if [row["address"].partition(".test")[2] for row in rows if row["title"]] != _paths()[1:]:
        raise Failed(f"the recipe gave other rows: {answers['recipe']['note']}")
    if answer["read_count"] != PAGES or not answer["found_count"]:
        raise Failed(f"the query read other pages: {answers['query']['note']}")


def run(rig: Rig) -> None:
    rig.serve(*(origins.files(host, ROOT) for host in HOSTS.values()))
    rig.link.restart_weather()
    (_ask if rig.trial.contender == "artour" else _fetch_all)(rig)


_SCRIPT = ("browser",)
WORKLOAD = Workload(
    "questions",
    run,
    (
        Figure(
            "recipe_bytes",
            "A recipe over 50 pages, against fetching them",
            "bytes",
            bar=20,
            baselines=_SCRIPT,
        ),
        Figure("recipe_s", "A recipe over 50 pages, time", "s", bar=10, baselines=_SCRIPT),
        Figure("query_bytes", "A shipped query over the same pages", "bytes", bar=20, baselines=_SCRIPT),
        Figure("query_s", "A shipped query over 50 pages, time", "s", bar=10, baselines=_SCRIPT),
    ),
    contenders=("browser", "artour"),
    timed=True,
    needs=manuals.needs(manuals.PYTHON),
)
