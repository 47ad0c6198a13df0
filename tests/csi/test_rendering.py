"""The templates are found where the wheel puts them. `.ci/wheel` tries the real wheel, which takes a minute."""

import shutil
import subprocess
import sys

from tests.support.processes import ROOT


def test_an_installed_csi_uses_its_own_templates_and_not_a_folder_beside_it(tmp_path):
    shutil.copytree(ROOT / "csi", tmp_path / "csi")
    shutil.copytree(ROOT / "templates", tmp_path / "csi" / "templates")
    (tmp_path / "templates").mkdir()
    command = sys.executable, "-c", "from csi.rendering import TEMPLATES; print(TEMPLATES)"
    assert subprocess.check_output(command, cwd=tmp_path, text=True).strip() == str(
        tmp_path / "csi" / "templates"
    )
