"""What commands do with a data directory that is new, mistyped, or left by a killed CSI."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor

import filelock
import pytest

from artour import Client, UserError
from artour.uses import LISTING, SETTING_UP
from csi.api.calls import CREW_GROUPS, GROUPS
from csi.api.rights import FOR_ANYBODY, FOR_THE_OWNER
from tests.artour.commanding import command
from tests.support.processes import artour


@pytest.mark.parametrize(
    "words",
    [
        *("status", "meter", "settings", "queue list", "cache list", "cache sites", "search tide"),
        *("package list", "watch list", "recipe list", "query list", "profile list", "block list"),
        *("form scripts", "devices", "peer list", "view list"),
    ],
)
def test_a_listing_makes_nothing_says_so_and_is_still_json(tmp_path, words):
    done = command(words, "--json", "--data", tmp_path / "typo")
    assert done.exit_code == 0 and isinstance(json.loads(done.stdout), list | dict)
    assert "There is no data" in done.stderr and "start there with `artour" in done.stderr
    assert not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    "words",
    ["queue show 1", "queue delete --all", "unpair", "sync", "cache forget a.test", "devices revoke boat"],
)
def test_a_command_about_existing_data_is_refused_and_makes_nothing(tmp_path, words):
    error = command(words, "--data", tmp_path).exception
    assert isinstance(error, UserError) and "There is no data" in str(error)
    assert not any(tmp_path.iterdir())


def test_the_doctor_finds_fault_with_a_directory_that_is_not_there(tmp_path):
    done = artour("doctor", "--data", tmp_path / "typo", check=False)
    assert done.returncode == 1 and "There is no data in" in done.stdout and not any(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("words", "listing", "expected"),
    [
        ("queue add a.test", "queue list", "a.test"),
        ("queue set --images tiny", "status", "empty"),
        ("mode offline", "mode", "offline"),
        ("settings cache-mb 77", "settings", "77"),
        ("query find tide a.test", "query list", "tide"),
        ("package add trip a.test", "package list", "trip"),
        ("invite boat --address a.test:1", "devices", "boat"),
        ("view add manual https://a.test/", "view list", "manual"),
    ],
)
def test_setting_something_up_makes_the_directory(tmp_path, words, listing, expected):
    data = tmp_path / "new" / "data"
    made, listed = (command(each, "--data", data) for each in (words, listing))
    assert made.exit_code == 0 and expected in listed.stdout and "no data" not in made.stderr + listed.stderr
    assert data.stat().st_mode & 0o077 == 0


def test_the_status_on_an_ssis_machine_does_not_make_it_a_csis(tmp_path):
    command("invite boat --address a.test:1 --data", tmp_path)
    assert "holds only an SSI's data" in command("status --data", tmp_path).stderr
    assert not (tmp_path / "csi").exists()


def test_every_call_that_a_list_names_exists():
    names = (name.split(".") for name in (*LISTING, *SETTING_UP, *FOR_ANYBODY, *FOR_THE_OWNER))
    assert [(group, verb) for group, verb in names if not hasattr((GROUPS | CREW_GROUPS)[group], verb)] == []


@pytest.mark.parametrize(("path", "cause"), [("", "is empty"), (__file__, "Not a directory")])
def test_what_cannot_be_a_directory_is_refused(path, cause):
    with pytest.raises(UserError, match=cause):
        Client(path)


def test_a_program_that_has_a_killed_csis_port_is_told_nothing(tmp_path, plain_origin):
    plain_origin.serve("/api/link.status", "<title>Another program</title>")
    (client := Client(tmp_path)).link.set_mode(mode="async")
    client.data.running_file.write_text(
        json.dumps({"address": f"127.0.0.1:{plain_origin.port}", "token": "x"})
    )
    assert client.link.status()["mode"] == "async" and not plain_origin.asked


def test_a_call_waits_for_a_csi_that_is_starting(tmp_path, plain_origin, monkeypatch):
    plain_origin.serve("/api/link.status", '"started"')
    client, is_waiting = Client(tmp_path), threading.Event()
    monkeypatch.setattr("artour.client.time.sleep", lambda _: is_waiting.set())
    with filelock.FileLock(client.data.make("csi") / "lock"), ThreadPoolExecutor() as pool:
        answer = pool.submit(client.link.status)
        assert is_waiting.wait(30)
        (draft := tmp_path / "draft").write_text(
            json.dumps({"address": f"127.0.0.1:{plain_origin.port}", "token": "x"})
        )
        draft.rename(client.data.running_file)
        assert answer.result() == "started"
