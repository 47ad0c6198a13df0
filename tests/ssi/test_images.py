import base64
import io
import random

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image, ImageChops, ImageCms, ImageDraw, ImageFilter, ImageSequence, ImageStat
from playwright.sync_api import sync_playwright

from ssi.images import MAX_PIXELS, reduce
from tests.support.programs import need

CHROMIUM = "image/avif,image/webp,image/apng,image/svg+xml,image/*,*/*;q=0.8"
SETTINGS = ["lean", "tiny", "off"]


def saved(image, image_format, **options):
    file = io.BytesIO()
    image.save(file, image_format, **options)
    return file.getvalue()


def opened(reduced):
    return Image.open(io.BytesIO(reduced.body))


def photograph():
    """Soft shapes under fine grain."""
    dice = random.Random(1)
    shapes = Image.frombytes("RGB", (8, 6), dice.randbytes(144)).resize((321, 240), Image.BICUBIC)
    grain = Image.frombytes("L", shapes.size, dice.randbytes(321 * 240)).filter(ImageFilter.GaussianBlur(0.7))
    return Image.blend(shapes, grain.convert("RGB"), 0.2)


def chart():
    """Smooth lines and lettering on a transparent ground."""
    image = Image.new("RGBA", (800, 600))
    pen = ImageDraw.Draw(image)
    for n in range(12):
        pen.line((0, 50 * n, 800, 600 - 30 * n), (20 * n, 90, 200, 255), 3)
        pen.text((60 * n, 40 * n), f"{n} knots", "black", font_size=24)
    return image.resize((400, 300), Image.LANCZOS)


def exif(**tags):
    data = Image.Exif()
    data.update({ExifTags.Base[name]: value for name, value in tags.items()})
    return data


def swapped_profile():
    """A colour profile in which red and blue have changed places."""
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    swapped = srgb.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")
    return swapped.replace("sRGB".encode("utf-16be"), "Swap".encode("utf-16be"))


def cut_out():
    image = photograph()
    mask = Image.new("L", image.size)
    ImageDraw.Draw(mask).ellipse((40, 20, 280, 220), 255)
    image.putalpha(mask)
    return image


JPEG = saved(photograph(), "JPEG", quality=90)
ORIGINALS = {
    "turned": saved(photograph(), "JPEG", quality=90, exif=exif(Orientation=6)),
    "profile": saved(photograph(), "JPEG", quality=90, icc_profile=swapped_profile()),
    "large profile": saved(photograph(), "JPEG", quality=90, icc_profile=swapped_profile() + bytes(4000)),
    "grey": saved(photograph().convert("L"), "PNG"),
    "cmyk": saved(photograph().convert("CMYK"), "JPEG", quality=90),
    "cut out": saved(cut_out(), "PNG"),
    "chart": saved(chart(), "PNG"),
}


@pytest.fixture(scope="module")
def shown():
    """An image as Chromium draws it on green, at its natural size."""
    with sync_playwright() as playwright:
        tab = playwright.chromium.launch(executable_path=need("chromium", "chromium")).new_page()

        def shown(body):
            url = f"data:image/png;base64,{base64.b64encode(body).decode()}"
            tab.set_content(f'<img style="background:green" src="{url}">')
            return Image.open(io.BytesIO(tab.locator("img").screenshot())).convert("RGB")

        yield shown


@pytest.mark.parametrize("name", ORIGINALS)
def test_chromium_shows_the_same_size_way_up_and_colours(shown, name):
    original = shown(ORIGINALS[name])
    lean, tiny, off = (shown(reduce(ORIGINALS[name], setting, CHROMIUM).body) for setting in SETTINGS)
    assert lean.size == tiny.size == off.size == original.size
    assert max(ImageStat.Stat(ImageChops.difference(lean, original)).mean) < 6
    assert max(ImageStat.Stat(ImageChops.difference(tiny, original)).mean) < 12


@pytest.mark.parametrize(
    ("accept", "media_type"),
    [
        (CHROMIUM, "image/avif"),
        ("IMAGE/WEBP, */*", "image/webp"),
        ("image/avif;q=0, image/webp;q=0.5", "image/webp"),
        ("image/*", "image/jpeg"),
        ("", "image/jpeg"),
    ],
)
@pytest.mark.parametrize("bytes_per_s", [300, 1e6])
def test_a_photograph_takes_the_best_format_that_the_browser_names(accept, media_type, bytes_per_s):
    for body in (JPEG, saved(photograph(), "PNG")):
        reduced = reduce(body, "lean", accept, bytes_per_s=bytes_per_s)
        assert reduced.media_type == opened(reduced).get_format_mimetype() == media_type
        assert len(reduced.body) < len(body) / 3


def test_each_setting_is_smaller_than_the_one_before():
    lean, tiny, off = (len(reduce(JPEG, setting, CHROMIUM).body) for setting in SETTINGS)
    assert lean > tiny > 100 > off


@pytest.mark.parametrize("accept", [CHROMIUM, "*/*"])
def test_a_transparent_chart_keeps_every_visible_pixel(accept):
    reduced = opened(reduce(saved(chart(), "PNG", compress_level=1), "lean", accept))
    assert reduced.convert("RGBa").tobytes() == chart().convert("RGBa").tobytes()


def test_transparency_is_never_lost_to_jpeg():
    reduced = reduce(saved(cut_out(), "PNG", compress_level=0), "lean", "*/*")
    assert opened(reduced).getpixel((0, 0))[3] == 0


def test_an_animation_keeps_moving_unless_images_are_off():
    first, *rest = (chart().convert("RGB").rotate(angle) for angle in (0, 90, 180))
    body = saved(first, "GIF", save_all=True, append_images=rest, duration=[300, 0, 500], loop=2)

    def frames_of(image):
        return [frame.convert("RGBA").tobytes() for frame in ImageSequence.Iterator(image)]

    for setting in "lean", "tiny":
        moving = opened(reduce(body, setting, CHROMIUM))
        assert frames_of(moving) == frames_of(Image.open(io.BytesIO(body)))
        pauses_ms = [frame.load() and frame.info["duration"] for frame in ImageSequence.Iterator(moving)]
        assert pauses_ms == [300, 100, 500] and moving.info["loop"] == 3
    assert reduce(body, "lean", "image/*") is None
    assert opened(reduce(body, "off", CHROMIUM)).size == first.size


def test_a_shaded_graphic_is_not_kept_at_many_times_the_bytes():
    emblem = Image.new("RGB", (321, 640), "white")
    emblem.paste(photograph())
    body = saved(emblem, "PNG")
    reduced = reduce(body, "lean", CHROMIUM)
    assert len(reduced.body) < len(body) / 5
    assert max(ImageStat.Stat(ImageChops.difference(opened(reduced).convert("RGB"), emblem)).mean) < 2


def drawn_at_half_size():
    tags = exif(ResolutionUnit=2, XResolution=144, YResolution=144)
    tags[ExifTags.IFD.Exif] = {ExifTags.Base.ExifImageWidth: 160, ExifTags.Base.ExifImageHeight: 120}
    return saved(photograph().crop((0, 0, 320, 240)), "JPEG", quality=90, exif=tags)


UNTOUCHED = {
    "empty": b"",
    "cut short": JPEG[:-2000],
    "svg": b'<svg xmlns="http://www.w3.org/2000/svg">' + b"<g/>" * 500 + b"</svg>",
    "enormous": saved(Image.new("1", (5000, MAX_PIXELS // 5000 + 1)), "PNG"),
    "sized by exif": drawn_at_half_size(),
    "16-bit": saved(photograph().convert("L").convert("I;16"), "PNG"),
}


@pytest.mark.parametrize("name", UNTOUCHED)
@pytest.mark.parametrize("setting", SETTINGS)
def test_what_cannot_be_reduced_safely_is_untouched(name, setting):
    assert reduce(UNTOUCHED[name], setting, CHROMIUM) is None


@given(
    st.sampled_from(["PNG", "GIF", "JPEG", "WEBP"]),
    st.integers(1, 40),
    st.sampled_from(SETTINGS),
    st.sampled_from([CHROMIUM, ""]),
    st.binary(max_size=2),
    st.integers(0, 200),
)
def test_small_and_damaged_images_never_grow(image_format, side, setting, accept, damage, offset):
    body = saved(Image.radial_gradient("L").resize((side, side)), image_format)
    body = body[:offset] + damage + body[offset + len(damage) :]
    reduced = reduce(body, setting, accept)
    assert reduced is None or len(reduced.body) < len(body)
