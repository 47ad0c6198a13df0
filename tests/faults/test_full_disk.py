"""A disk that is really full: a small tmpfs in a mount namespace of the test's own."""

import subprocess

import pytest

from tests.support.processes import Csi

_MOUNTING = 'mount -t tmpfs -o size=16m tmpfs "$0" && echo mounted && exec cat'


@pytest.fixture
def disk(tmp_path):
    """The folder, and the id of a process that has the tmpfs mounted on it."""
    (folder := tmp_path / "csi").mkdir()
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", _MOUNTING, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("This system gives its users no namespaces.")
        yield folder, holder.pid


@pytest.mark.parametrize("ending", [Csi.stop, Csi.kill])
def test_the_csi_starts_on_a_full_disk_and_shows_what_is_saved(disk, authority, plain_origin, ending):
    folder, holder = disk
    inside = (
        "nsenter",
        f"--target={holder}",
        "--user",
        "--mount",
        "--preserve-credentials",
        f"--wd={Csi.working_folder}",
    )
    csi, url = Csi(folder, authority), plain_origin.serve("/", b"tides", {"Cache-Control": "max-age=600"})
    csi.program = (*inside, *csi.program)
    try:
        csi.start()
        csi.fetch(url)
        ending(csi)
        filling = subprocess.run([*inside, "cp", "/dev/zero", folder / "filler"], capture_output=True)
        assert b"No space" in filling.stderr
        csi.start()
        assert csi.fetch(url).body == b"tides" and len(plain_origin.asked) == 1
    finally:
        csi.kill()
    assert "Traceback" not in csi.log, csi.log
