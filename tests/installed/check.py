"""Tries an artour that is installed elsewhere: `ARTOUR_ENVIRONMENT=DIR ./run test tests/installed/check.py`."""

import os
import re
import subprocess
import tomllib
from pathlib import Path

from tests.support.origin import HTML
from tests.support.processes import ROOT, End

ENVIRONMENT = Path(os.environ["ARTOUR_ENVIRONMENT"])


def test_every_file_of_the_packages_is_there():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    packages = project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]
    files = subprocess.check_output(["git", "ls-files", *packages], cwd=ROOT, text=True).splitlines()
    (installed,) = ENVIRONMENT.glob("lib/*/site-packages")
    templates = subprocess.check_output(["git", "ls-files", "templates"], cwd=ROOT, text=True).splitlines()
    wanted = [*files, *(f"csi/{file}" for file in templates)]
    assert files and templates and [file for file in wanted if not (installed / file).exists()] == []


def test_the_wheel_takes_five_names_and_a_script_may_have_the_rest(tmp_path):
    (record,) = ENVIRONMENT.glob("lib/*/site-packages/artour-*.dist-info/RECORD")
    tops = {line.partition("/")[0] for line in record.read_text().splitlines()} - {"..", record.parent.name}
    assert tops == {"artour", "artour_core", "csi", "ssi", "wire_protocol"}
    for name in "jobs", "templates", "hypertext", "web_cache":
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the script\\'s own module was imported')")
    script = tmp_path / "script.py"
    script.write_text(
        "import artour; print(artour.Client('data').queue.add(urls=['http://a.test/'])[0]['state'])"
    )
    python = ENVIRONMENT / "bin" / "python"
    assert subprocess.check_output([python, script], cwd=tmp_path, text=True) == "queued\n"


def test_a_pair_browses_queues_through_an_outage_and_shows_its_pages(world, origin, monkeypatch, tmp_path):
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setattr(End, "program", [ENVIRONMENT / "bin" / "artour"])
    monkeypatch.setattr(End, "working_folder", tmp_path)
    csi, _ = world.pair(direct=[])
    first, second = (origin.url(path, "localhost") for path in ("/first", "/second"))
    text = "<!doctype html><title>Tides</title>" + "<p>High water is at noon.</p>" * 4000
    origin.fallback = lambda asked: (200, HTML, text + asked.path)
    assert csi.navigate(first).text == text + "/first"
    assert 0 < csi.call("link.status")["received_bytes"] < len(text) / 10
    csi.cut()
    assert csi.navigate(second).status == 503
    csi.reconnect()
    csi.wait_for_states("done")
    csi.cut()
    assert "High water" in csi.navigate(second).text

    own = "https://artour.web.express"
    paths = set(re.findall(r'(?:href|src)="(/[^"#]*)', csi.navigate(f"{own}/").text))
    assert {"/HTEP/", "/cache/", "/search/", "/settings/"} <= paths
    assert {path: csi.navigate(own + path).status for path in paths} == dict.fromkeys(paths, 200)
    subprocess.run([*End.program, "--help"], cwd=tmp_path, check=True)
