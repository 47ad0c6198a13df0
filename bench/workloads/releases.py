"""A site that ships new releases of its script and style bundles, each under a new URL.

The first release is loaded before the count starts. Every bundle must arrive exact.
"""

import subprocess
import tarfile
from pathlib import Path

from platformdirs import user_cache_path

from bench import origins
from bench.machine import Failed
from bench.rig import Options, Rig
from bench.workload import Figure, Workload

HOST = "bundles.test"
# By npm package: the bundle in it, and three successive releases.
BUNDLES = {
    "jquery": ("dist/jquery.min.js", ("3.6.4", "3.7.0", "3.7.1")),
    "vue": ("dist/vue.global.prod.js", ("3.5.11", "3.5.12", "3.5.13")),
    "bootstrap": ("dist/css/bootstrap.min.css", ("5.3.1", "5.3.2", "5.3.3")),
}
TAGS = {".js": '<script src="/{}"></script>', ".css": '<link rel="stylesheet" href="/{}">'}


def prepare(options: Options) -> None:
    root = options.prepared / HOST
    root.mkdir()
    for package, (member, versions) in BUNDLES.items():
        for version in versions:
            with tarfile.open(_packed(package, version)) as archive:
                bundle = archive.extractfile(f"package/{member}")
                assert bundle
                (root / _file_name(package, version)).write_bytes(bundle.read())
    for release in range(3):
        tags = "".join(TAGS[Path(name).suffix].format(name) for name in _file_names(release))
        (root / f"{release}.html").write_text(f"<!doctype html><title>Release {release}</title>{tags}")


def run(rig: Rig) -> None:
    root = rig.options.prepared / HOST
    browser = rig.browse(origins.files(HOST, root))
    browser.visit(f"{HOST}/0.html")
    with rig.measuring("releases"):
        for release in 1, 2:
            browser.visit(f"{HOST}/{release}.html")
            for name in _file_names(release):
                browser.expect_body(f"{HOST}/{name}", (root / name).read_bytes())


def _file_name(package: str, version: str) -> str:
    return f"{package}-{version}.min{Path(BUNDLES[package][0]).suffix}"


def _file_names(release: int) -> list[str]:
    return [_file_name(package, versions[release]) for package, (_, versions) in BUNDLES.items()]


def _packed(package: str, version: str) -> Path:
    cache = user_cache_path("artour-bench", ensure_exists=True)
    archive = cache / f"{package}-{version}.tgz"
    if not archive.exists():
        done = subprocess.run(
            ["npm", "pack", f"{package}@{version}"], cwd=cache, capture_output=True, text=True
        )
        if done.returncode:
            raise Failed(f"npm could not fetch {package}@{version}:\n{done.stderr}")
    return archive


WORKLOAD = Workload(
    "releases",
    run,
    (Figure("releases_bytes", "New releases of bundles, bytes", "bytes"),),
    needs={"npm": "npm"},
    prepare=prepare,
)
