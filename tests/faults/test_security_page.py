import re

from tests.support.processes import ROOT


def test_every_test_that_the_page_names_exists():
    promises = (ROOT / "docs" / "security.md").read_text().partition("## Promises")[2].partition("\n## ")[0]
    named = {
        name for row in re.findall(r"\| (`.*`) \|$", promises, re.M) for name in re.findall(r"`(\w+)`", row)
    }
    sources = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    assert len(named) > 40 and named - set(re.findall(r"def test_(\w+)", sources)) == set()
