"""The first visit to four real applications on a metered link: the sign-in page, signing in, and the page after it.

Nothing is saved yet, so there is nothing to take a difference from, and artour has only its coding to win with.
Pictures are left as they are. A metered link must cost as few bytes when it is fast as when it is slow.
"""

from pathlib import Path

from bench import origins, wiki
from bench.contenders import Pair
from bench.rig import Rig
from bench.workload import Figure, Workload
from bench.workloads.working_day import ADMIN_STATIC, sign_in
from tests.support.apps import django_admin, dokuwiki, mediawiki
from tests.support.apps.roundcube import ROOT, roundcube

APPS = {"Roundcube": roundcube, "MediaWiki": mediawiki, "DokuWiki": dokuwiki, "Django": django_admin}
STATIC = {
    "Roundcube": {f"/{each}/": Path(ROOT, each) for each in ("skins", "program/js")},
    "MediaWiki": wiki.STATIC,
    "Django": ADMIN_STATIC,
}


def run(rig: Rig) -> None:
    folders = {name: rig.folder(name) for name in APPS}
    with rig.wired.namespace.entered():
        apps = {name: rig.keep(start(folders[name])) for name, start in APPS.items()}
    browser = rig.browse(
        *(origins.application(_host(name), app.port, STATIC.get(name, {})) for name, app in apps.items())
    )
    if isinstance(rig.route, Pair):
        rig.pair.client.call("profiles.use", name="mobile")
    for name, app in apps.items():
        with rig.measuring(name):
            sign_in(browser, _host(name), app)
    if isinstance(rig.route, Pair):
        for row in rig.pair.client.call("meter.report")["sites"]:
            rig.measures[f"{row['site']}_estimated_alone_bytes"] = row["alone_bytes"]


def _host(name: str) -> str:
    return f"{name.lower()}.test"


WORKLOAD = Workload(
    "first-visits",
    run,
    tuple(
        Figure(f"{name}_bytes", f"A first visit to {name}, metered", "bytes", bar=1, baselines=("browser",))
        for name in APPS
    ),
    links=("geo", "fast"),
    contenders=("browser", "artour"),
    by_default=False,
    needs={
        **wiki.NEEDS,
        ROOT: "roundcube-core roundcube-sqlite3",
        "/usr/share/dokuwiki": "dokuwiki",
        "pymap": "pymap (from pip)",
    },
)
