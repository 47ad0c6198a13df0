import json
import random

from tests.support.processes import artour, wait_until


def findings(data):
    done = artour("doctor", "--json", "--data", data, check=False)
    found = {each["check"]: f"{each['verdict']}: {each['text']}" for each in json.loads(done.stdout)}
    assert done.returncode == any(text.startswith("fault") for text in found.values())
    return found


def test_it_passes_a_sound_pair_and_names_each_fault(world, origin):
    csi, ssi = world.pair()
    csi.fetch(origin.serve("/big", random.Random(0).randbytes(5_000_000), {"Cache-Control": "max-age=99"}))
    sound = findings(csi.data)
    assert all(sound[check].startswith("ok") for check in ("settings", "store", "CA", "proxy", "link"))
    assert {check: text[:2] for check, text in findings(ssi.data).items()} == dict.fromkeys(
        ["settings", "SQLite", "disk", "SSI store", "SSI key", "SSI", "Chromium"], "ok"
    )

    ssi.run("devices", "revoke", csi.data.name)
    wait_until(lambda: csi.call("link.status")["link"]["state"] != "up")
    (body,) = wait_until(lambda: list((csi.data / "csi" / "bodies").iterdir()))
    body.unlink()
    found = findings(csi.data)
    assert found["link"].startswith("fault: The server has revoked")
    assert found["store"].startswith("note: 1 body file missing")

    (csi.data / "csi" / "authority.pem").unlink()
    assert "CERTIFICATE_VERIFY_FAILED" in findings(csi.data)["proxy"]

    csi.stop()
    (csi.data / "settings.toml").write_text("[csi]\nimage = 'off'")
    (csi.data / "csi" / "authority.pem").write_text("nothing")
    with (csi.data / "csi" / "csi.db").open("r+b") as file:
        file.seek(3 * 4096)
        file.write(b"\xff" * 8192)
    found = findings(csi.data)
    assert "perhaps images" in found["settings"] and "not running" in found["proxy"]
    assert "authority.pem is damaged" in found["CA"] and "csi.db is damaged" in found["store"]


def test_an_invite_and_the_doctor_both_say_when_no_ssi_runs_on_the_directory(world):
    ssi = world.ssi()
    assert ssi.run("invite", "boat", "--address", "ssi.test:7443").stderr == ""
    ssi.stop()
    invited = ssi.run("invite", "dinghy", "--address", "ssi.test:7443")
    assert invited.stdout.startswith("artour pair artour://") and "No SSI is running" in invited.stderr
    assert findings(ssi.data)["SSI"].startswith("fault: None is running")
