"""Forms with photographs on a metered link."""

import io
import random
import sqlite3
from contextlib import closing
from functools import cache

import pytest
from PIL import ExifTags, Image, ImageChops
from python_multipart import parse_form

from csi.errors import UserError
from csi.forms.photos import shrunk
from tests.support.browser import chromium
from tests.support.costs import noise
from tests.support.forms import open_editor, save
from tests.support.origin import HTML

MULTIPART = {"Content-Type": "multipart/form-data; boundary=edge"}
TAKEN_AT, LATITUDE = "2026:03:14 09:26:53", (63.0, 25.0, 7.0)
FORM = """<title>Report</title><form method=post action=/save enctype=multipart/form-data>
<label>Note <input name=note></label><input type=file name=photo><button>Send</button></form>"""


@cache
def scene():
    """Twelve megapixels, with detail at every scale."""
    dice, image = random.Random(0), Image.new("RGB", (1, 1), "olive")
    for width, weight in (40, 0.8), (400, 0.2), (2000, 0.14):
        size = width, width * 3 // 4
        image = Image.blend(
            image.resize(size), Image.frombytes("RGB", size, dice.randbytes(size[0] * size[1] * 3)), weight
        )
    return image.resize((4000, 3000), Image.NEAREST)


@cache
def photograph(seed):
    """A file of 3.9 MB, taken with the camera upright."""
    image = ImageChops.offset(scene(), 333 * seed + 1, 111 * seed + 1)
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    exif[ExifTags.IFD.Exif] = {
        ExifTags.Base.DateTimeOriginal: TAKEN_AT,
        ExifTags.Base.MakerNote: bytes(40_000),
    }
    exif[ExifTags.IFD.GPSInfo] = {ExifTags.GPS.GPSLatitude: LATITUDE}
    image.save(file := io.BytesIO(), "JPEG", quality=87, exif=exif)
    return file.getvalue().ljust(3_900_000, b"\0")


def report(note, photo, edge="edge"):
    head = f'--{edge}\r\nContent-Disposition: form-data; name="note"\r\n\r\n{note}\r\n--{edge}\r\n'
    head += (
        'Content-Disposition: form-data; name="photo"; filename="a.jpg"\r\nContent-Type: image/jpeg\r\n\r\n'
    )
    return head.encode() + photo + f"\r\n--{edge}--\r\n".encode()


def received(origin):
    """The note and the photograph of each report."""
    reports = []
    for asked in origin.requests("/save", "POST"):
        fields, files = [], []
        parse_form(asked.headers, io.BytesIO(asked.body), fields.append, files.append)
        files[0].file_object.seek(0)
        reports.append((fields[0].value.decode(), files[0].file_object.read()))
    return reports


def test_six_reports_ask_and_once_shrunk_cross_in_under_one_and_a_half_megabytes(csi, origin, profile):
    profile(ask_above_mb=1, price_per_mb=6.5)
    url, before = origin.serve("/save", "Thank you"), csi.link.total_bytes
    receipts = [csi.submit(url, report(number, photograph(number)), MULTIPART).text for number in range(6)]
    assert all(
        "3.9 MB to send" in each and "25.35 to pay" in each and "shrink its photos" in each
        for each in receipts
    )
    assert csi.link.total_bytes - before < 1000
    csi.run("form", "shrink", *(entry["id"] for entry in csi.wait_for_states(*["held"] * 6)))
    csi.wait_for_states(*["done"] * 6)
    assert (csi.link.total_bytes - before) * 1.06 < 1_500_000
    assert [note for note, _ in received(origin)] == list("012345")
    picture = Image.open(io.BytesIO(received(origin)[0][1]))
    exif = picture.getexif()
    assert picture.width >= 1024 and exif[ExifTags.Base.Orientation] == 6
    assert exif.get_ifd(ExifTags.IFD.Exif)[ExifTags.Base.DateTimeOriginal] == TAKEN_AT
    assert exif.get_ifd(ExifTags.IFD.GPSInfo)[ExifTags.GPS.GPSLatitude] == LATITUDE
    with closing(sqlite3.connect(next(csi.data.rglob("csi.db")))) as db:
        assert not db.execute("SELECT 1 FROM body_refs WHERE owner LIKE '% original'").fetchall()


def test_the_original_is_kept_until_delivery_and_goes_by_itself_on_an_unmetered_link(csi, origin, profile):
    profile(ask_above_mb=1)
    csi.call("link.set_mode", mode="offline")
    csi.submit(origin.serve("/save", "Thank you"), report("hull", photograph(0)), MULTIPART)
    (entry,) = csi.wait_for_states("held")
    assert csi.call("forms.shrink", id=entry["id"]) < 250_000
    with pytest.raises(UserError, match="no JPEG photograph that can be made smaller"):
        csi.call("forms.shrink", id=entry["id"])
    csi.call("forms.unshrink", id=entry["id"])
    csi.call("link.set_mode", mode="sync")
    assert csi.wait_for_states("held")[0]["hold_reason"] == "metered" and not origin.asked
    csi.call("profiles.use", name="unmetered")
    csi.wait_for_states("done")
    assert received(origin) == [("hull", photograph(0))]


def test_a_receipt_tells_the_time_though_the_link_has_been_down_since_the_start(world, origin):
    csi, ssi = world.pair()
    ssi.stop()
    csi.stop()
    csi.start()
    csi.wait_for_link("down")
    receipt = csi.submit(origin.url("/save"), report("hull", noise(200_000)), MULTIPART)
    assert "200 kB to send: about" in receipt.text and csi.entries()[0]["upload"]["seconds"] > 0


@pytest.mark.parametrize("data", [b"", b"\xff\xd8\xff" + bytes(400_000), "cut"])
def test_a_damaged_photograph_is_left_as_it_is(data):
    assert shrunk(photograph(0)[:500_000] if data == "cut" else data, 220_000) is None


def refusing_once(origin):
    origin.serve(
        "/save", lambda asked: (422 if len(origin.requests("/save")) == 1 else 200, HTML, "<p>Noted")
    )


def test_a_refused_report_is_corrected_for_the_cost_of_the_field_even_after_restarts(world, origin, tmp_path):
    csi, ssi = world.pair(profile="satellite")
    refusing_once(origin)
    photo = noise(3_900_000)
    (tmp_path / "a.jpg").write_bytes(photo)
    with chromium(csi, tmp_path / "browser") as browser:
        page = browser.pages[0]
        page.goto(origin.serve("/form", FORM))
        page.fill("[name=note]", "wrong")
        page.set_input_files("[name=photo]", tmp_path / "a.jpg")
        page.click("button")
        page.get_by_role("link", name="Choose…").click()
        page.get_by_role("button", name="Send now").click()
        (entry,) = csi.wait_for_states("refused")
        for end in csi, ssi:
            end.stop()
            end.start()
        csi.wait_for_link("up")
        before = csi.link.total_bytes
        open_editor(page, entry)
        page.fill("[name=note]", "right")
        save(page)
        csi.wait_for_states("done")
    assert csi.link.total_bytes - before < 5000
    assert received(origin) == [("wrong", photo), ("right", photo)]


@pytest.mark.parametrize("has_lost_it", [False, True])
def test_a_live_form_that_is_sent_again_takes_its_file_from_the_first_if_the_server_has_it(
    csi, origin, has_lost_it
):
    refusing_once(origin)
    photo, url = noise(5_000_000, has_lost_it), origin.url("/save")
    assert csi.submit(url, report("wrong", photo), MULTIPART).status == 422
    if has_lost_it:
        csi.navigate(origin.url("/", host="elsewhere.test"))
        csi.call("cache.forget", site="elsewhere.test")
        csi.fetch(origin.url("/"))
    before, other = csi.link.total_bytes, {"Content-Type": "multipart/form-data; boundary=another"}
    assert csi.submit(url, report("corrected", photo, "another"), other).status == 200
    assert (csi.link.total_bytes - before < 5000) != has_lost_it
    assert received(origin)[1] == ("corrected", photo)
