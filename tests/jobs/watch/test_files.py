import os
from types import SimpleNamespace

import pytest

from jobs.settings import JobSettings
from jobs.watch.files import look_at_file


@pytest.fixture
def look(tmp_path):
    settings, db = (
        JobSettings(watch_roots=[str(tmp_path)]),
        SimpleNamespace(path=tmp_path / "data/ssi/ssi.db"),
    )
    host = SimpleNamespace(settings=settings, db=db, laptop=None)
    return lambda path, earlier=None: look_at_file(host, path.as_uri(), True, earlier)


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
