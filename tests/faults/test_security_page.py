import re
import tomllib

from tests.support.processes import ROOT

PROMISES = tomllib.loads((ROOT / "tests/faults/promises.toml").read_text())


def test_every_promise_on_the_page_has_its_tests():
    section = (ROOT / "docs" / "security.md").read_text().partition("## Promises")[2].partition("\n## ")[0]
    assert re.findall(r"(?m)^- \*\*(.+?)\.\*\*", section) == list(PROMISES)


def test_every_test_behind_a_promise_exists():
    named = {name for parts in PROMISES.values() for names in parts.values() for name in names}
    sources = "".join(path.read_text() for path in (ROOT / "tests").rglob("test_*.py"))
    assert len(named) > 40 and named - set(re.findall(r"def test_(\w+)", sources)) == set()
