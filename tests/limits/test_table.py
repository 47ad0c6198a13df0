import pkgutil
from pathlib import Path

import pytest

from ssi.settings import SsiSettings

UNITS = {"": 1, "bytes": 1, "s": 1, "KiB": 2**10, "MiB": 2**20, "GiB": 2**30}
PAGE = (Path(__file__).parents[2] / "docs" / "limits.md").read_text()
TABLE = PAGE[PAGE.index("| Kind |") :].partition("\n\n")[0]
ROWS = [[cell.strip(" `") for cell in line.split("|")] for line in TABLE.splitlines()[2:]]


@pytest.mark.parametrize(("name", "stated"), [(row[5], row[3]) for row in ROWS])
def test_the_page_states_what_the_code_enforces(name, stated):
    number, _, unit = stated.partition(" ")
    enforced = pkgutil.resolve_name(name) if "." in name else getattr(SsiSettings(), name)
    assert float(number.replace(",", "")) * UNITS[unit] == enforced
