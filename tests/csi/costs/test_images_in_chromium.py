import base64
import hashlib
import io
import random

import pytest
from PIL import Image

from tests.support.origin import HTML
from tests.support.processes import World

LASTING = {"Cache-Control": "max-age=3600", "ETag": '"1"'}
JPEG = {"Content-Type": "image/jpeg", **LASTING}
WIDTHS = "[...document.images].map(image => image.naturalWidth)"


def photograph(seed):
    dice, file = random.Random(seed), io.BytesIO()
    shapes = Image.frombytes("RGB", (8, 6), dice.randbytes(144)).resize((320, 240), Image.BICUBIC)
    grain = Image.frombytes("L", shapes.size, dice.randbytes(320 * 240)).convert("RGB")
    Image.blend(shapes, grain, 0.1).save(file, "JPEG", quality=95)
    return file.getvalue()


@pytest.fixture(scope="module")
def module_pair(tmp_path_factory, authority):
    world = World(tmp_path_factory.mktemp("pair"), authority)
    yield world.pair(images="auto")
    world.close()


def load(page, action):
    """The fields of each response that the action brings, by its file's name."""
    seen = {}

    def note(response):
        seen[response.url.rpartition("/")[2]] = response.headers

    page.on("response", note)
    with page.expect_event("load"):
        action()
    page.remove_listener("response", note)
    return seen


@pytest.mark.parametrize("images", ["auto", "off"])
def test_only_an_image_shown_inside_a_page_is_changed(csi, origin, page, profile, images):
    profile(images=images)
    photo = photograph(images)
    url = origin.serve("/photo", photo, JPEG)
    origin.serve("/kept", photo, {**JPEG, "Cache-Control": "no-transform"})
    origin.serve("/corrupt", photo[:200], JPEG)
    home = origin.serve("/", "<img src=photo><img src=kept><img src=corrupt><a href=photo download>Save</a>")
    seen = load(page, lambda: page.goto(home))
    assert seen["photo"]["artour-images"] == f"{'lean' if images == 'auto' else 'off'}; was={len(photo)}"
    assert int(seen["photo"]["content-length"]) < len(photo) / 2
    assert page.evaluate(WIDTHS)[:2] == [320, 320]
    assert "artour-images" not in seen["kept"] | seen["corrupt"]
    fetched = "fetch('photo', {cache: 'force-cache'}).then(r => r.blob()).then(blob => blob.size)"
    assert page.evaluate(fetched) == len(photo)
    with page.expect_download() as download:
        page.click("a")
    assert download.value.path().read_bytes() == photo
    assert page.goto(url).body() == photo


def test_a_hard_reload_and_a_change_of_profile_bring_originals(csi, origin, page, profile):
    profile(images="tiny")
    for name in ("one", "two"):
        origin.serve(f"/{name}.jpg", photograph(name), JPEG)
        home = origin.serve(f"/{name}", f"<img src={name}.jpg>")
        assert "artour-images" in load(page, lambda home=home: page.goto(home))[f"{name}.jpg"]
    browser = page.context.new_cdp_session(page)
    assert (
        "artour-images"
        not in load(page, lambda: browser.send("Page.reload", {"ignoreCache": True}))["two.jpg"]
    )
    profile(images="original")
    assert "artour-images" not in load(page, lambda: page.goto(origin.url("/one")))["one.jpg"]


def test_files_with_integrity_hashes_are_exact_cold_as_a_difference_and_offline(csi, origin, page, profile):
    profile(images="tiny")
    filler = f"/* {random.Random(1).randbytes(8000).hex()} */"

    def serve(path, text, kind):
        origin.serve(path, text, {"Content-Type": kind, "Cache-Control": "no-cache"})
        return f"integrity=sha384-{base64.b64encode(hashlib.sha384(text.encode()).digest()).decode()}"

    shown = "[document.title, getComputedStyle(document.body).marginTop]"
    for version in (1, 2):
        script = serve("/a.js", f"{filler}document.title = 'v{version}'", "text/javascript")
        style = serve("/a.css", f"{filler}body {{ margin: {version}px }}", "text/css")
        policy = {"Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'"}
        text = f"<link rel=stylesheet href=a.css {style}><script src=a.js {script}></script><p>Text"
        url, before = origin.serve("/", text, {**HTML, **policy}), csi.link.down_bytes
        page.goto(url)
        assert page.evaluate(shown) == [f"v{version}", f"{version}px"]
    assert csi.link.down_bytes - before < 4000
    csi.cut()
    page.goto(url)
    assert page.evaluate(shown) == ["v2", "2px"]


def test_no_program_and_no_download_gets_a_reduced_image_or_another_size(csi, origin, profile):
    profile(images="lean")
    photo, shown = photograph("exact"), {"Sec-Fetch-Dest": "image", "Accept": "image/avif,image/*"}
    url = origin.serve("/xray", photo, JPEG)
    assert csi.fetch(origin.serve("/other", photo, JPEG), headers={"Accept": "image/jpeg"}).body == photo
    assert len(csi.fetch(url, headers=shown).body) < len(photo)
    sizes = {origin.serve(f"/{size}", size, {"Content-Type": "image/png"}): size.encode() for size in "sl"}
    csi.call("queue.add", urls=[origin.serve("/set", '<img srcset="/s 1x, /l 3x">')])
    csi.wait_for_states("done")
    csi.call("link.set_mode", mode="offline")
    assert [csi.fetch(each, headers=shown).status for each in (url, *sizes)] == [200] * 3
    assert csi.fetch(url).status == 504
    assert sorted(csi.fetch(each).body == size for each, size in sizes.items()) == [False, True]
    assert sorted(csi.fetch(each).status for each in sizes) == [200, 504]
