import re
from pathlib import Path

import pytest

from csi.profiles import Profile
from csi.settings import CsiSettings
from ssi.settings import SsiSettings

MANUAL = (Path(__file__).parents[2] / "docs" / "settings.md").read_text("utf-8")


@pytest.mark.parametrize(
    ("table", "kind"), [("csi", CsiSettings), ("csi.profiles.NAME", Profile), ("ssi", SsiSettings)]
)
def test_the_manual_has_every_setting_and_no_other(table, kind):
    section = MANUAL.partition(f"\n## `[{table}]`\n")[2].partition("\n## ")[0]
    assert set(re.findall(r"^\| `(\w+)` \|", section, re.MULTILINE)) == set(kind.__struct_fields__)
