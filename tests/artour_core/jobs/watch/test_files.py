import os
from pathlib import Path, PureWindowsPath
from types import SimpleNamespace

import pytest

from artour_core.jobs.settings import JobSettings
from artour_core.jobs.watch import files
from artour_core.jobs.watch.files import observe_file


@pytest.fixture
def look(tmp_path):
    settings, db = (
        JobSettings(watch_roots=[str(tmp_path)]),
        SimpleNamespace(path=tmp_path / "data/ssi/ssi.db"),
    )
    host = SimpleNamespace(settings=settings, db=db, laptop=None)
    return lambda path, earlier=None: observe_file(host, path.as_uri(), True, earlier)


@pytest.mark.parametrize(("content", "has_moved"), [("Left port. Anchored.", True), ("Another file", False)])
def test_a_file_has_moved_only_if_what_has_its_inode_is_the_same_file(look, tmp_path, content, has_moved):
    (old := tmp_path / "log").write_text("Left port.")
    os.utime(old, (0, 0))
    identity = look(old).identity
    (new := old.rename(tmp_path / "other")).write_text(content)
    assert look(old, identity).facts.moved_to == new.as_uri() * has_moved


def test_neither_a_link_out_of_the_root_nor_the_servers_own_data_is_looked_into(look, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "data/settings.toml").write_text("secret")
    (tmp_path / "out").symlink_to(tmp_path.parent)
    assert [line.split()[0] for line in look(tmp_path).body.splitlines()] == [b"out"]
    assert "own data" in look(tmp_path / "data/settings.toml").problem
    assert "not under a folder" in look(tmp_path / "out").problem


def test_on_windows_a_share_outside_the_roots_is_refused_without_being_looked_up(monkeypatch):
    resolved = []
    host = SimpleNamespace(settings=SimpleNamespace(watch_roots=["C:/logs", "//office/logs"]), laptop=None)
    with monkeypatch.context() as windows:
        windows.setattr(files, "Path", PureWindowsPath)
        windows.setattr(files, "url2pathname", str)
        windows.setattr(files, "_own_folder", lambda _: PureWindowsPath("C:/artour"))
        windows.setattr(os.path, "realpath", lambda path: resolved.append(str(path)) or path)
        assert files.allowed_path(host, "file:////OFFICE/logs/tide") == PureWindowsPath("//office/logs/tide")
        with pytest.raises(ValueError, match="not under a folder"):
            files.allowed_path(host, "file:////elsewhere/logs/tide")
    assert not [path for path in resolved if "elsewhere" in path]


@pytest.fixture
def outside(tmp_path_factory):
    (inner := tmp_path_factory.mktemp("outside") / "inner").mkdir()
    (inner / "secret.txt").write_text("secret")
    return inner.parent


def swap_for_link(folder, target):
    folder.rename(folder.with_name("aside"))
    folder.symlink_to(target)


@pytest.mark.parametrize("listed", ["a", "a/inner"])
def test_a_folder_that_becomes_a_link_during_a_listing_is_not_followed(
    look, tmp_path, outside, monkeypatch, listed
):
    (tmp_path / "a/inner").mkdir(parents=True)
    relative_to = Path.relative_to

    def swap_once_it_is_seen(path, *others):
        if path == tmp_path / listed and not (tmp_path / "a").is_symlink():
            swap_for_link(tmp_path / "a", outside)
        return relative_to(path, *others)

    monkeypatch.setattr(Path, "relative_to", swap_once_it_is_seen)
    found = look(tmp_path)
    assert (tmp_path / "a").is_symlink() and found.body.decode().splitlines()[-1] == f"{listed}/"


@pytest.mark.parametrize("watched", ["a/inner", "a/inner/secret.txt"])
def test_a_folder_on_the_way_that_becomes_a_link_once_it_is_allowed_is_not_followed(
    look, tmp_path, outside, monkeypatch, watched
):
    (tmp_path / "a/inner").mkdir(parents=True)
    allowed_path = files.allowed_path

    def allow_and_swap(host, url):
        path = allowed_path(host, url)
        swap_for_link(tmp_path / "a", outside)
        return path

    monkeypatch.setattr(files, "allowed_path", allow_and_swap)
    found = look(tmp_path / watched)
    assert (found.body, found.facts.size, found.problem) == (b"", None, "It does not exist.")


def test_a_loop_of_links_does_not_hide_a_link_out_of_the_root(look, tmp_path, outside):
    """Resolving a path gives up at a loop, and leaves the links after it as they are."""
    (tmp_path / "loop").symlink_to("loop")
    (tmp_path / "out").symlink_to(outside)
    found = look(tmp_path / "loop/../out/inner")
    assert found.problem and not found.body
