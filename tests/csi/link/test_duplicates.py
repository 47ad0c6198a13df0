"""Two CSIs with one invite do not fight over the SSI, and one CSI is never taken for two."""

import shutil
import time

from tests.artour.test_doctor import findings
from tests.support.processes import wait_until


def link_of(csi):
    return csi.call("link.status")["link"]


def test_one_of_two_copies_stops_dialling_and_says_why(world, origin):
    first, ssi = world.pair()
    second, url = world.csi(), origin.serve("/page", "<title>Page</title>")
    first.stop()
    second.stop()
    shutil.copytree(first.data, second.data, dirs_exist_ok=True)
    first.start()
    first.wait_for_link("up")
    second.start()
    wait_until(lambda: link_of(first)["is_duplicate"])
    dials = first.link.connections
    assert first.navigate(url).status == 503 and second.navigate(url).status == 200
    time.sleep(1.5)
    assert first.link.connections == dials
    overview = first.navigate("http://artour.web.express/").text
    for said in first.run("status").stdout, overview, findings(first.data)["link"]:
        assert "is a copy of the other" in said and "Next attempt" not in said
    assert link_of(second)["state"] == "up"
    first.call("link.pair", invite=ssi.invite("copy"))
    first.wait_for_link("up")
    assert first.navigate(url).status == second.navigate(url).status == 200


def test_a_laptop_that_reconnects_or_restarts_is_no_duplicate(world, origin):
    csi, ssi = world.pair()
    for step in range(2):
        csi.link.break_connections()
        csi.wait_for_link("up")
        # The SSI still has the dead process's connection.
        csi.link.stall()
        csi.kill()
        csi.start()
        csi.link.restore()
        csi.wait_for_link("up")
        ssi.kill()
        ssi.start()
        csi.wait_for_link("up")
        assert csi.navigate(origin.serve(f"/{step}", "<title>Page</title>")).status == 200
    assert "another running device" not in ssi.log
