"""Decoding an image to the pixels that a browser would show, or declining to."""

import functools
import io
from dataclasses import dataclass

from PIL import ExifTags, Image, ImageChops, ImageCms, ImageOps

# Checked against the header, before anything is decoded. A 24-megapixel photograph is within it.
MAX_PIXELS = 25_000_000
# WebP's own limit.
MAX_SIDE_PX = 16_383

_FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "AVIF", "BMP")
_MAX_PROFILE_BYTES = 2000
_SRGB_GAMMA = 1 / 2.2
# In charts and screenshots about 0.7 to 0.95 of the pixels equal their neighbour; in photographs,
# even much compressed ones, seldom more than half.
_GRAPHIC_FLAT_SHARE = 0.55
_GRAPHIC_COLOURS = 32
_LINE_WORK_OPAQUE_SHARE = 0.2
_ICON_PIXELS = 96 * 96


@dataclass(frozen=True)
class Picture:
    # Upright, with no metadata but a colour profile. The mode is L, RGB or RGBA.
    pixels: Image.Image
    # Drawn rather than photographed: lossy coding would blur its lines and lettering.
    is_graphic: bool
    was_jpeg: bool


def decode(body: bytes, *, first_frame_will_do: bool) -> Picture | None:
    """None for an image that could come out different in size, colour or motion. Raises if it is corrupt."""
    image = Image.open(io.BytesIO(body), formats=_FORMATS)
    if image.width * image.height > MAX_PIXELS or max(image.size) > MAX_SIDE_PX:
        return None
    # A camera's JPEG with a depth map or preview attached is an MPO, and has frames without moving.
    was_jpeg = image.format in ("JPEG", "MPO")
    if not was_jpeg and not first_frame_will_do and getattr(image, "is_animated", False):
        return None
    image.load()
    exif = Image.Exif()
    exif.load(image.info.get("exif", b""))
    is_turned = exif.get(ExifTags.Base.Orientation, 1) != 1
    # Browsers agree on orientation only in a JPEG, and only when it is given in EXIF.
    if (is_turned and not was_jpeg) or _is_scaled_by_exif(image, exif) or _has_unusual_tones(image):
        return None
    if is_turned:
        ImageOps.exif_transpose(image, in_place=True)
    pixels = _plain_pixels(image)
    is_icon = not was_jpeg and image.width * image.height <= _ICON_PIXELS
    return Picture(pixels, is_icon or image.mode == "P" or _looks_drawn(pixels), was_jpeg)


def _is_scaled_by_exif(image: Image.Image, exif: Image.Exif) -> bool:
    """EXIF can give an image another size on the page than its size in pixels (HTML 4.8.4.3.6)."""
    stated_width = exif.get_ifd(ExifTags.IFD.Exif).get(ExifTags.Base.ExifImageWidth)
    dots_per_inch = exif.get(ExifTags.Base.XResolution)
    if not stated_width or not dots_per_inch or stated_width == image.width:
        return False
    return bool(abs(image.width * 72 / float(dots_per_inch) - stated_width) <= 1)


def _has_unusual_tones(image: Image.Image) -> bool:
    """Pillow clips 16-bit grey, and ignores a PNG's gamma, which browsers apply."""
    has_profile = "srgb" in image.info or "icc_profile" in image.info
    gamma = _SRGB_GAMMA if has_profile else image.info.get("gamma", _SRGB_GAMMA)
    return image.mode.startswith("I") or abs(gamma - _SRGB_GAMMA) > 0.01


def _plain_pixels(image: Image.Image) -> Image.Image:
    alpha = image.convert("RGBA").getchannel("A") if image.has_transparency_data else None
    mode = {"1": "L", "L": "L", "LA": "L", "CMYK": "CMYK"}.get(image.mode, "RGBA" if alpha else "RGB")
    pixels, profile = _settle_profile(image.convert(mode), image.info.get("icc_profile"))
    if alpha and alpha.getextrema() != (255, 255):
        pixels = pixels.convert("RGB")
        pixels.putalpha(alpha)
    elif pixels.mode not in ("L", "RGB"):
        pixels = pixels.convert("RGB")
    pixels.info = {"icc_profile": profile} if profile else {}
    return pixels


def _settle_profile(pixels: Image.Image, embedded: bytes | None) -> tuple[Image.Image, bytes | None]:
    """Keeps a small profile, and with it any wide gamut. One for print can weigh 500 kB, and is applied."""
    if not embedded:
        return pixels, None
    profile = ImageCms.ImageCmsProfile(io.BytesIO(embedded))
    if "sRGB" in (profile.profile.profile_description or ""):
        return pixels, None
    if pixels.mode.startswith("RGB") and len(embedded) <= _MAX_PROFILE_BYTES:
        return pixels, embedded
    converted = ImageCms.profileToProfile(pixels, profile, ImageCms.createProfile("sRGB"), outputMode="RGB")
    return converted or pixels, None


def _looks_drawn(pixels: Image.Image) -> bool:
    if pixels.getcolors(_GRAPHIC_COLOURS):
        return True
    steps = ImageChops.difference(pixels, ImageChops.offset(pixels, 1, 0)).split()
    # The empty surround of a cut-out photograph says nothing about it.
    opaque = pixels.getchannel("A").point([0] * 255 + [255]) if pixels.mode == "RGBA" else None
    counts = functools.reduce(ImageChops.lighter, steps).histogram(opaque)
    is_line_work = sum(counts) < _LINE_WORK_OPAQUE_SHARE * pixels.width * pixels.height
    return is_line_work or counts[0] >= _GRAPHIC_FLAT_SHARE * sum(counts)
