"""docs/limits.md is held to the constants and settings that `owners.toml` names."""

import pkgutil
import re
import tomllib
from pathlib import Path

import pytest

from ssi.settings import SsiSettings

UNITS = {"": 1, "bytes": 1, "s": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
PAGE = (Path(__file__).parents[2] / "docs" / "limits.md").read_text()
ROWS = re.findall(r"(?m)^\| (?!What \|)(.+?) \| (.+?) \|", PAGE)
OWNERS = tomllib.loads(Path(__file__).with_name("owners.toml").read_text())


def test_each_row_has_an_owner_and_each_owner_a_row():
    assert [what for what, _ in ROWS] == list(OWNERS)


@pytest.mark.parametrize(("what", "stated"), ROWS)
def test_the_page_states_what_the_code_enforces(what, stated):
    number, _, unit = stated.partition(" ")
    name = OWNERS[what]
    enforced = pkgutil.resolve_name(name) if "." in name else getattr(SsiSettings(), name)
    assert float(number.replace(",", "")) * UNITS[unit] == enforced
