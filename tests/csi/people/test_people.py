"""Several people on one CSI."""

import json
import random
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from artour import UserError
from csi.pages.frame import SECTIONS
from tests.support.crew import OWN, add_person, as_person, press
from tests.support.origin import HTML
from tests.support.processes import World, wait_until

TEXT = f"<title>Tides</title>Spring tide {random.Random(1).randbytes(20_000).hex()}"


@pytest.fixture(scope="module")
def box(tmp_path_factory, authority):
    """A CSI, an administrator and somebody who is none."""
    with closing(World(tmp_path_factory.mktemp("box"), authority)) as world:
        csi, _ = world.pair()
        yield csi, add_person(csi, "mate", admin=True), add_person(csi, "cook")


@pytest.fixture(autouse=True)
def online(box):
    box[0].call("link.set_mode", mode="sync")


def test_the_commands_make_change_and_remove_a_log_in_with_the_csi_stopped_or_running(world, plain_origin):
    csi, url = world.csi(), plain_origin.serve("/", "Hello")
    csi.stop()
    log_in = json.loads(csi.run("person", "add", "Ana", "--json").stdout)
    assert log_in.keys() == {"name", "password"} and log_in["password"].encode() not in csi.stored_bytes()
    csi.start()
    ana = as_person(csi, "Ana ", log_in["password"])
    assert [each.navigate(url).status for each in (ana, csi, as_person(csi, "ana", "guess"))] == [
        200,
        407,
        407,
    ]
    renewed = as_person(csi, **json.loads(csi.run("person", "password", "ana", "--json").stdout))
    assert [each.navigate(url).status for each in (ana, renewed)] == [407, 200]

    csi.call("link.set_mode", mode="offline")
    renewed.submit(url, b"note=only-anas")
    assert "1 form not yet delivered" in csi.run("person", "remove", "ana", check=False).stderr
    assert [each["undelivered_forms"] for each in json.loads(csi.run("person", "list", "--json").stdout)] == [
        0,
        1,
    ]
    csi.run("person", "remove", "ana", "--discard-forms")
    assert b"only-anas" not in csi.stored_bytes() and csi.navigate(f"{OWN}/").status == 200


@pytest.mark.parametrize("name", ["", "owner", "MATE", "a b", "a:b", "x" * 41, "../x"])
def test_a_name_that_will_not_do_is_refused(box, name):
    with pytest.raises(UserError, match=r"will not do|already"):
        box[0].call("people.add", name=name)


def test_only_administrators_change_what_is_shared_and_only_the_owner_names_files(box):
    csi, mate, cook = box
    for call, fields in [
        ("link.set_mode", {"mode": "offline"}),
        ("link.unpair", {}),
        ("profiles.use", {"name": "minimal"}),
        ("settings.change", {"changes.notify": "false"}),
        ("people.add", {"name": "stowaway"}),
        ("people.password", {"name": "mate"}),
        ("sync.start", {}),
    ]:
        assert "Only an administrator" in press(cook, call, **fields), call
    assert csi.call("link.status")["mode"] == "sync"
    for call, fields in (
        ("watch.add", {"url": str(csi.data)}),
        ("package.import_file", {"path": "/etc/hosts"}),
    ):
        assert "owner can name its files" in press(mate, call, **fields)
    assert "Only the owner" in press(mate, "settings.change", **{"changes.password": "mine-now"})
    press(mate, "link.set_mode", mode="async")
    assert csi.call("link.status")["mode"] == "async"


def test_every_section_opens_for_anybody_and_has_no_button_that_they_may_not_press(box):
    csi, _, cook = box
    csi.call("link.set_mode", mode="offline")
    csi.call("blocks.allow", host="tides.test")
    for section in (each for each in SECTIONS if not each.is_for_admins):
        reply = cook.navigate(OWN + section.path)
        assert reply.status == 200, section
        targets = re.findall(r'action="/(?:do/)?([^"]+)"', reply.text)
        shared = ("blocks", "link", "meter", "profiles", "settings", "ship", "sync")
        assert not [each for each in targets if each.startswith(shared)], section


def test_an_administrator_sees_anothers_counts_and_bytes_and_nothing_that_they_are_of(box, origin):
    csi, mate, cook = box
    cook.navigate(
        origin.serve("/recipes", "<title>Saffron</title>saffron" + TEXT).replace("site.", "galley.")
    )
    csi.call("link.set_mode", mode="offline")
    cook.submit(origin.url("/order", "galley.test"), b"note=saffron")
    wait_until(lambda: "Saffron" in cook.navigate(f"{OWN}/search/?q=saffron").text)
    for path in "/", "/HTEP/", "/HTEP/1", "/HTEP/form/1", "/cache/", "/meter/", "/people/", "/search/?q=tide":
        assert "galley" not in mate.navigate(OWN + path).text, path
    assert "galley" in cook.navigate(f"{OWN}/meter/").text and "galley" not in str(csi.call("meter.report"))
    (record,) = (each for each in csi.call("people.all") if each["name"] == "cook")
    assert record["queue"]["outstanding"] == 1 and record["spent_bytes"] > 10_000
    press(cook, "queue.delete", ids="")


def test_a_public_page_crosses_once_and_opens_offline_for_all(box, origin):
    csi, mate, cook = box
    fresh = origin.serve("/fresh", TEXT + "1", {**HTML, "Cache-Control": "max-age=600"})
    unstated = origin.serve("/unstated", TEXT[::-1])
    tailored = origin.serve(
        "/tailored", lambda asked: (200, {"Cache-Control": "max-age=600"}, str(asked.headers["X-Who"]))
    )
    for url in fresh, unstated:
        mate.navigate(url)
    mate.navigate(tailored, {"X-Who": "mate"})
    before = csi.link.total_bytes
    assert cook.navigate(fresh).is_hit and cook.navigate(unstated).text == TEXT[::-1]
    assert csi.link.total_bytes - before < 1500 and cook.navigate(tailored).text == "None"
    mate.navigate(later := origin.serve("/later", "Later"))
    csi.call("link.set_mode", mode="offline")
    assert "Later" in cook.navigate(later).text


@pytest.mark.parametrize(("freshness", "fetches"), [("max-age=600", 1), ("private, max-age=600", 2)])
def test_people_who_open_a_public_page_at_once_share_one_fetch(box, origin, freshness, fetches):
    asked = []

    def slowly(request):
        asked.append(request)
        time.sleep(0.5)
        return 200, {**HTML, "Cache-Control": freshness}, TEXT

    url = origin.serve(f"/at-once{fetches}", slowly)
    with ThreadPoolExecutor() as pool:
        assert list(pool.map(lambda person: person.navigate(url).text, box[1:])) == [TEXT, TEXT]
    assert len(asked) == fetches


def test_a_page_that_several_have_queued_crosses_once(box, origin):
    csi, mate, cook = box
    url = origin.serve("/forecast", f"<title>Forecast</title>{random.Random(2).randbytes(100_000).hex()}")
    csi.call("link.set_mode", mode="offline")
    for person in mate, cook:
        person.navigate(url)
    before = csi.link.total_bytes
    csi.call("link.set_mode", mode="sync")
    wait_until(
        lambda: all("Forecast" in each.navigate(f"{OWN}/HTEP/?show=done").text for each in (mate, cook))
    )
    assert 100_000 < csi.link.total_bytes - before < 130_000


def test_the_ships_packages_are_listed_and_searched_by_all_and_others_are_not(box, origin):
    csi, _, cook = box
    for name in "pilot", "diary":
        url = origin.serve(
            f"/{name}", f"<title>The {name}</title>anchorage", {**HTML, "Cache-Control": "private"}
        )
        csi.call("package.add", name=name, urls=[url], rules={"scripts": "off"})
        wait_until(lambda name=name: csi.call("package.show", name=name)["ready"])
    csi.call("ship.mark", name="pilot")
    csi.call("link.set_mode", mode="offline")
    wait_until(lambda: "The pilot" in cook.navigate(f"{OWN}/search/?q=anchorage").text)
    for path in "/packages/ship", "/search/?q=anchorage":
        text = cook.navigate(OWN + path).text
        assert "/pilot" in text and "diary" not in text
    assert [cook.fetch(origin.url(path)).status for path in ("/pilot", "/diary")] == [200, 504]


def test_each_persons_job_reports_to_them_and_reads_only_their_saved_pages(box, origin):
    csi, mate, cook = box
    url = origin.serve(
        "/mine", lambda asked: (200, HTML, f"<title>Pay</title><p>Pay of {asked.headers['Cookie']}</p>")
    )
    mate.navigate(url, {"Cookie": "sid=mate-0123456789"})
    press(cook, "recipe.readable", url=origin.serve("/menu", "<title>Menu</title><p>Soup today</p>"))
    for client in mate, cook:
        press(client, "recipe.readable", url=url, saved="true")
    wait_until(lambda: "mate-0123" in mate.navigate(f"{OWN}/recipes/1").text)
    wait_until(lambda: "Soup today" in cook.navigate(f"{OWN}/recipes/1").text)
    wait_until(lambda: "not saved" in cook.navigate(f"{OWN}/recipes/2").text)
    assert csi.call("recipe.all") == []


def test_one_persons_stuck_form_and_endless_download_hold_up_nobody_else(box, origin):
    csi, mate, cook = box
    is_over = threading.Event()

    def trickle():
        while not is_over.is_set():
            yield random.randbytes(2000)
            is_over.wait(0.05)

    origin.serve(
        "/save", lambda asked: (303, {"Location": "/ok"}, "") if b"mate" in asked.body else (403, HTML, "No")
    )
    origin.serve("/ok", "<title>Arrived</title>")
    origin.fallback = lambda asked: (200, {}, trickle())
    csi.call("link.set_mode", mode="async")
    try:
        cook.submit(origin.url("/save"), b"by=cook")
        for number in range(10):
            press(cook, "queue.add", urls=origin.url(f"/film{number}"))
        wait_until(lambda: 'data-state="refused"' in cook.navigate(f"{OWN}/HTEP/").text)
        mate.submit(origin.url("/save"), b"by=mate")
        press(mate, "queue.add", urls=origin.serve("/notice", "<title>Notice</title>"))
        wait_until(
            lambda: "Notice" in (text := mate.navigate(f"{OWN}/HTEP/?show=done").text) and "Arrived" in text
        )
    finally:
        is_over.set()
        press(cook, "queue.delete", ids="")
