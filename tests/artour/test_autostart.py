import json
import os
import plistlib
import signal
import subprocess
from pathlib import Path

from artour import Client
from artour.autostart import content_on
from tests.support.processes import artour, wait_until
from tests.support.programs import need


def test_the_desktop_starts_the_csi_from_the_file_whatever_its_folder_is_called(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path))
    data = Client(tmp_path / 'Zoë\'s "100%" $HOME \\ `x`').data
    data.make("csi")
    data.settings_file.write_text("[csi]\nlisten = '127.0.0.1:0'")
    file = tmp_path / "autostart" / "artour.desktop"
    assert str(file) in artour("autostart", "on", "--data", data.path).stdout
    launcher = subprocess.Popen([need("gio", "libglib2.0-bin"), "launch", file], start_new_session=True)
    try:
        wait_until(data.running_file.exists)
        assert json.loads(artour("status", "--json", "--data", data.path).stdout)["running"]
    finally:
        os.killpg(launcher.pid, signal.SIGKILL)
        launcher.wait()
    assert "does not start" in artour("autostart", "off").stdout and not file.exists()


def test_the_files_for_other_systems_keep_each_word_whole():
    words = ["C:\\Program Files\\python.exe", "100% R&D <é>"]
    assert plistlib.loads(content_on("darwin", words, Path("log")))["ProgramArguments"] == words
    line = content_on("win32", words, Path("log")).decode().splitlines()[-1]
    assert line == '@start "artour" /min cmd /k @ "C:\\Program Files\\python.exe" "100%% R&D <é>"'
