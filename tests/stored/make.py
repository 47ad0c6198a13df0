"""Stores small data directories made by this release, which every later one must open.

Run `.venv/bin/python -m tests.stored.make` when releasing. The private keys are left out, so the
device's secret that remains opens no server.
"""

import tarfile
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from tests.support.origin import HTML, Authority, Origin
from tests.support.packages import linking, packaged
from tests.support.processes import World, wait_until

SITE = "http://site.test"
PHOTO = bytes(range(256)) * 6000
FORM_PAGE = """<title>Report</title><form method=post action=/save enctype=multipart/form-data>
<input name=note><input type=file name=photo></form>"""
FORM = (
    '--edge\r\nContent-Disposition: form-data; name="note"\r\n\r\nRoof leaks ✓\r\n'
    '--edge\r\nContent-Disposition: form-data; name="photo"; filename="roof.bin"\r\n'
    "Content-Type: application/octet-stream\r\n\r\n".encode()
    + PHOTO
    + b"\r\n--edge--\r\n"
)


def serve_form(origin):
    origin.serve("/form", FORM_PAGE, {**HTML, "Cache-Control": "no-cache"})
    origin.serve("/save", "<title>Thanks</title>Thank you.")


def fill(world, origin):
    csi, ssi = world.pair(ports={80: origin.port})
    ssi.invite("lost")
    ssi.run("devices", "revoke", "lost")
    serve_form(origin)
    for name in ("Tides", "Chart", "Harbour"):
        origin.serve(f"/{name.lower()}", f"<title>{name}</title><p>All about the {name.lower()}.")
    origin.serve("/trip", linking("/harbour"))
    csi.call("queue.add", urls=[f"{SITE}/tides"])
    csi.navigate(f"{SITE}/chart")
    csi.call("cache.pin", urls=[f"{SITE}/chart"])
    packaged(csi, "trip", f"{SITE}/trip", depth=1)
    csi.navigate(f"{SITE}/form")
    wait_until(lambda: {entry["state"] for entry in csi.entries()} == {"done"})
    csi.call("link.set_mode", mode="offline")
    csi.call("queue.add", urls=[f"{SITE}/later"], hold=True)
    fields = {"Content-Type": "multipart/form-data; boundary=edge", "Referer": f"{SITE}/form"}
    csi.submit(f"{SITE}/save", FORM, fields)
    csi.stop(), ssi.stop()
    return csi, ssi


def store(ends, archive):
    with tarfile.open(archive, "w:xz") as tar:
        for end in ends:
            for path in sorted(filter(Path.is_file, end.data.rglob("*"))):
                if path.suffix not in (".pem", ".lock") and path.name not in ("lock", "reserve"):
                    assert not any(
                        each in path.read_bytes() for each in (b"PRIVATE KEY", bytes(end.data.parent))
                    )
                    member = tarfile.TarInfo(path.relative_to(end.data.parent).as_posix())
                    member.size, member.mode = path.stat().st_size, 0o600
                    with path.open("rb") as file:
                        tar.addfile(member, file)


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as folder,
        closing(Origin()) as origin,
        closing(World(Path(folder), Authority(Path(folder)))) as world,
    ):
        store(fill(world, origin), Path(__file__).with_name(f"{version('artour')}.tar.xz"))
