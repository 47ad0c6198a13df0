"""npm's http-cache-tests through a real pair. docs/caching.md must give its true score and every miss."""

import json
import re
import subprocess
from pathlib import Path

import pytest

from tests.support.processes import ROOT
from tests.support.programs import need, npm_package

VERSION = "0.4.5"
LEAST = {"required": 135, "optimal": 55}


@pytest.fixture
def suite(cache):
    return npm_package(cache, "http-cache-tests", VERSION)


def test_the_score_and_the_misses_are_as_documented(csi, suite):
    command = [need("node", "nodejs"), Path(__file__).with_name("cache_suite.mjs"), suite, str(csi.port)]
    results = {each["id"]: each for each in json.loads(subprocess.check_output(command, timeout=170))}

    def failure(test_id):
        """As the suite counts it, a test also fails with one that it depends on."""
        result = results[test_id]
        return result["failure"] or next(filter(None, map(failure, result["depends_on"])), None)

    graded = {test_id: each["kind"] for test_id, each in results.items() if each["is_graded"]}
    misses = {(graded[test_id], test_id): why for test_id in graded if (why := failure(test_id))}
    page = (ROOT / "docs" / "caching.md").read_text()
    rows = re.findall(r"^\| (required|optimal) \| (.+?) \| \S.* \|$", page, re.MULTILINE)
    listed = {(kind, test_id) for kind, cell in rows for test_id in re.findall("`(.+?)`", cell)}
    assert {miss: why for miss, why in misses.items() if miss not in listed} == {}
    assert listed == misses.keys()
    for kind, least in LEAST.items():
        total = list(graded.values()).count(kind)
        passed = total - sum(each == kind for each, _ in misses)
        assert passed >= least and f"{passed} of {total} {kind}" in page
