"""Each person's part of the budget."""

import re
import threading
import time

import pytest

from csi.errors import UserError
from tests.support.costs import FILE, choices, noise
from tests.support.crew import OWN, add_person, press
from tests.support.processes import wait_until


@pytest.fixture(scope="module")
def crew(module_pair):
    return add_person(module_pair[0], "cook"), add_person(module_pair[0], "mate", admin=True)


def spent_by(csi, name):
    return next(each["spent_bytes"] for each in csi.call("people.all") if each["name"] == name)


def test_one_persons_traffic_stops_at_their_allowance_and_holds_up_nobody_else(csi, crew, origin, profile):
    cook, mate = crew
    profile(allowance_mb=0.1, allowances="Mate=0")
    data, before = noise(600_000), csi.link.total_bytes
    download = cook.open(origin.serve("/film", data, FILE))
    wait_until(lambda: "Your allowance is spent" in cook.navigate(f"{OWN}/meter/").text)
    assert 80_000 < csi.link.total_bytes - before < 125_000
    question = cook.navigate(url := origin.serve("/page", "page"))
    assert "Your allowance is spent" in question.text and len(choices(question)) == 1
    assert "Your form is queued" in cook.submit(origin.serve("/form", "Thanks"), b"a=1").text
    text = press(cook, "/packages/add", name="later", urls=origin.serve("/later", "later"))
    assert "Allowance spent" in text and "waiting for a larger allowance" in text and "Link up" not in text
    assert "Link up" in mate.navigate(f"{OWN}/").text
    # Nobody else sees or undoes what a person has deleted.
    text = press(cook, "package.delete", name="later")
    deletion = re.search(r'name="id" value="(\w{16})"', text)[1]
    assert "nothing to put back" in mate.navigate(f"{OWN}/deleted/").text
    assert "cannot be undone" in press(mate, "/deleted/undo", id=deletion)
    press(mate, "/deleted/erase")
    assert "Put back: later" in press(cook, "/deleted/undo", id=deletion)
    press(cook, "package.delete", name="later")
    assert "Only an administrator" in press(cook, "meter.allow_more", mb=5)
    assert mate.navigate(url).text == "page"
    assert mate.fetch(origin.serve("/chart", noise(300_000), FILE)).body == noise(300_000)
    assert not origin.requests("/form")
    profile(allowances="mate=0, cook=1")
    assert download.read() == data and wait_until(lambda: origin.requests("/form"))


def test_a_form_that_reaches_the_allowance_on_its_way_tells_its_tab_and_goes_once(csi, crew, origin, profile):
    cook, _ = crew
    profile(allowance_mb=0.1, ask_above_mb=0)
    url, body = origin.serve("/report", "Thanks"), b"a=" + noise(200_000).hex().encode()
    assert "because your allowance is spent" in cook.submit(url, body).text
    assert not origin.requests("/report")
    profile(allowance_mb=5)
    wait_until(lambda: "No form is waiting" in cook.navigate(f"{OWN}/").text)
    assert [asked.body for asked in origin.requests("/report")] == [body]


def test_an_allowance_stops_a_download_that_began_before_there_was_one(csi, crew, origin, profile):
    cook, mate = crew
    data, go = noise(600_000), threading.Event()

    def later():
        yield data[:1]
        go.wait(30)
        yield data[1:]

    download = cook.open(origin.serve("/film", later(), FILE))
    profile(allowance_mb=0.1)
    # Once this has crossed, so has the new limit.
    mate.fetch(origin.serve("/page", "page"))
    before = csi.link.total_bytes
    go.set()
    wait_until(lambda: "Your allowance is spent" in cook.navigate(f"{OWN}/meter/").text)
    time.sleep(0.3)
    assert csi.link.total_bytes - before < 125_000
    profile(allowance_mb=1)
    assert download.read() == data


def test_a_persons_package_counts_against_them_and_waits_behind_other_peoples(csi, crew, origin, profile):
    cook, _ = crew
    profile(allowances={"cook": 0.2}, ask_above_mb=0)
    before = csi.link.total_bytes
    urls = [origin.serve(f"/{number}.bin", noise(400_000, number), FILE) for number in range(4)]
    press(cook, "/packages/add", name="films", urls="\n".join(urls))
    wait_until(lambda: spent_by(csi, "cook") >= 200_000)
    csi.call(
        "package.add",
        name="tides",
        urls=[origin.serve("/tides", "<title>Tides</title>")],
        rules={"scripts": "off"},
    )
    wait_until(lambda: csi.call("package.progress", name="tides")["state"] == "done")
    assert csi.link.total_bytes - before < 200_000 + 64_000
    profile(allowances={})
    wait_until(lambda: "4 pages ready" in cook.navigate(f"{OWN}/packages/").text)
    assert spent_by(csi, "cook") >= 1_600_000
    csi.call("link.set_mode", mode="offline")
    assert [wait_until(lambda url=url: cook.fetch(url).status == 200) for url in urls]
    assert [cook.fetch(url).body for url in urls] == [noise(400_000, number) for number in range(4)]


def test_only_an_administrator_can_raise_a_budget_or_go_past_it(csi, crew, origin, profile):
    cook, mate = crew
    profile(budget_mb=0.02, ask_above_mb=0)
    name, url = csi.call("meter.report")["profile"], origin.serve("/page", "page")
    download = cook.open(origin.serve("/film", noise(80_000), FILE))
    wait_until(lambda: "Nothing crosses" in csi.call("link.status")["warning"])
    before = csi.link.up_bytes, csi.call("profiles.all")
    for call, fields in [
        ("meter.allow_more", {"mb": 5}),
        ("/meter/profile", {"name": name, "budget_mb": 5}),
        ("/meter/profile", {"name": "free", "is_new": True}),
        ("profiles.use", {"name": "unmetered"}),
        ("profiles.delete", {"name": "satellite"}),
        ("settings.change", {"changes.profile": "unmetered"}),
        ("settings.change", {"changes.direct": "site.test"}),
    ]:
        assert "Only an administrator" in press(cook, call, **fields), call
    press(cook, "meter.answer", url=url, yes=True)
    press(cook, "link.try_now")
    assert "Browse for" not in cook.navigate(url).text
    assert "meter.allow_more" not in cook.navigate(f"{OWN}/meter/").text
    mates_link = choices(mate.navigate(url))[0]
    assert cook.navigate(mates_link).status == 410
    assert (csi.link.up_bytes, csi.call("profiles.all")) == before
    mate.navigate(mates_link)
    assert download.read() == noise(80_000)


def test_an_allowance_for_nobody_is_refused(csi, crew):
    with pytest.raises(UserError, match="nobody named 'kook'"):
        csi.call("profiles.set", name="mobile", values={"allowances": "kook=5"})
    with pytest.raises(UserError, match="written like anna=20"):
        csi.call("profiles.set", name="mobile", values={"allowances": "cook"})
