"""What a lite page gains from an earlier one of its site: on five manuals, and on a real MediaWiki.

Each site is served under two names. One page is read as the first under one name, and as the second under the other.
"""

import statistics
from dataclasses import replace

from bench import manuals, origins, wiki
from bench.rig import QUIET_S, Rig
from bench.workload import Figure, Workload
from tests.support.apps import mediawiki

WIKI = "wiki.test"


def run(rig: Rig) -> None:
    folder = rig.folder("wiki")
    with rig.wired.namespace.entered():
        app = rig.keep(mediawiki(folder))
        app.write_all({title: wiki.wikitext(article) for title, article in wiki.articles().items()})
    sites = [origins.application(WIKI, app.port, wiki.STATIC), *(manual.site for manual in manuals.ALL)]
    rig.serve_origins(*sites, *(replace(site, host=f"twin-{site.host}") for site in sites))
    rig.new_pair("satellite")
    browser = rig.open_browser(set())

    def bytes_of(address: str) -> int:
        before = rig.link.settle(QUIET_S).total_bytes
        browser.visit(address)
        return rig.link.settle(QUIET_S).total_bytes - before

    def gain_of(name: str, first: str, second: str) -> float:
        as_first = rig.measures[f"{name}_first_bytes"] = bytes_of(f"twin-{second}")
        browser.visit(first)
        as_second = rig.measures[f"{name}_second_bytes"] = bytes_of(second)
        return as_first / as_second

    rig.measures["wiki"] = gain_of(WIKI, WIKI + app.view_path("Design"), WIKI + app.view_path("Sockets"))
    rig.measures["manuals"] = statistics.geometric_mean(
        gain_of(manual.host, *manual.addresses[:2]) for manual in manuals.ALL
    )


WORKLOAD = Workload(
    "second-pages",
    run,
    tuple(
        Figure(measure, f"{title} second lite page, fewer bytes than as its first", "x", 2, 4, (), True)
        for measure, title in (("wiki", "A wiki's"), ("manuals", "A manual's"))
    ),
    contenders=("artour",),
    needs=wiki.NEEDS | manuals.needs(*manuals.ALL),
)
