"""Choosing a format and a quality for each image setting.

Under `lean`, a shaded graphic that would take over 1.5 bits a pixel and 4 kB without loss gets a gentle lossy
coding, if that halves it. A GIF that moves is recoded as lossless WebP.
"""

import io
import re
from base64 import b64encode
from dataclasses import dataclass, replace
from typing import Literal

from PIL import Image

from ssi.images.animation import as_webp
from ssi.images.decoding import Picture, decode

type Setting = Literal["lean", "tiny", "off"]
type Quality = dict[Literal["AVIF", "WEBP", "JPEG"], int]

# The encoders' scales differ. The figures in `lean` give about the same SSIM, near 0.9 on photographs.
_QUALITY: dict[str, Quality] = {
    "lean": {"AVIF": 33, "WEBP": 25, "JPEG": 22},
    "tiny": {"AVIF": 5, "WEBP": 2, "JPEG": 8},
    # A chart that was saved as a JPEG grows if it is coded losslessly, so it gets a gentle lossy coding.
    "lettering": {"AVIF": 55, "WEBP": 70, "JPEG": 70},
}
# At equal SSIM, tune=iq takes about a tenth fewer bytes than tune=ssim or tune=psnr. Its finer
# quantiser for chroma costs 3% and is left out.
_AVIF_OPTIONS = {"tune": "iq", "enable-chroma-deltaq": "0"}
# Speed 6 saves an eighth of speed 9's bytes in ten times the time, and yields about 90 kB/s from one
# core: on a link slower than this it keeps ahead. Speeds 7 and 8 save nothing over 9, and speed 5
# saves 3% over 6 in four times the time.
_AVIF_SPEED_CAREFUL = 6
_AVIF_SPEED_QUICK = 9
_SLOW_LINK_BYTES_PER_S = 64_000
# Larger images would keep even a slow link waiting for seconds.
_MAX_CAREFUL_PIXELS = 4_000_000
# Speed 6 takes about half a second over a screenful. On a link of 2 Mbit/s that buys bytes and not time, but whoever
# has pictures reduced there is short of bytes.
_SCREENFUL_PIXELS = 1_400_000
_FAST_LINK_BYTES_PER_S = 500_000
# A second lossy coding must save this much to be worth its damage.
_MAX_LOSSY_SHARE = 0.9
_WIDER_THAN_THE_SCREEN = 1.15
_TINY_GRAPHIC_COLOURS = 16
# Charts and screenshots take up to about 1.2 bits a pixel without loss. A graphic that takes more is shaded, as an
# emblem or a thumbnail is, and bears a gentle lossy coding.
_SHADED_BITS_PER_PIXEL = 1.5
_SHADED_FROM_BYTES = 4000
# Translucent, so that text set over a background image stays readable, be it light or dark.
_PLACEHOLDER_RGBA = (128, 128, 128, 96)
_REFUSED = re.compile(r";\s*q=0(\.0*)?\s*$")


@dataclass(frozen=True)
class Reduced:
    body: bytes
    media_type: str


def reduce(
    body: bytes, setting: Setting, accept: str, *, bytes_per_s: float = 30_000, screen_px: int = 0
) -> Reduced | None:
    """A smaller image of the same size on the page, or None if the original is to be sent.

    `accept` is the request's Accept header, and `bytes_per_s` the link's speed. An image keeps no more
    pixels across than `screen_px`, unless that is zero.
    """
    try:
        picture = decode(body, first_frame_will_do=setting == "off")
        if picture is None:
            return smaller_animation(body, accept)
        width, height = picture.pixels.size
        is_too_wide = 0 < screen_px * _WIDER_THAN_THE_SCREEN < width and setting != "off"
        choices = []
        if is_too_wide:
            within = screen_px, max(1, round(height * screen_px / width))
            scaled = replace(picture, pixels=picture.pixels.resize(within, Image.Resampling.LANCZOS))
            reduced, max_share = _recode(scaled, setting, accept, bytes_per_s)
            choices.append((_stretched(reduced, width, height), max_share))
        # Scaling softens the edges in a graphic, which can cost more than the pixels that it saves.
        if not is_too_wide or picture.is_graphic:
            choices.append(_recode(picture, setting, accept, bytes_per_s))
        reduced, max_share = min(choices, key=lambda choice: len(choice[0].body))
    except Exception:
        # Pillow's decoders raise nearly every kind of error on a damaged file.
        return None
    return reduced if len(reduced.body) < max_share * len(body) else None


def smaller_animation(body: bytes, accept: str) -> Reduced | None:
    """Raises if the image is corrupt."""
    webp = as_webp(body) if "image/webp" in accepted_types(accept) else None
    return Reduced(webp, "image/webp") if webp and len(webp) < len(body) else None


def accepted_types(accept: str) -> set[str]:
    """Browsers that cannot read the newer formats send "image/*" too, so only a name counts."""
    return {item.partition(";")[0].strip() for item in accept.lower().split(",") if not _REFUSED.search(item)}


def placeholder(size: tuple[int, int]) -> Image.Image:
    image = Image.new("P", size)
    image.putpalette(_PLACEHOLDER_RGBA, "RGBA")
    return image


def _stretched(image: Reduced, width: int, height: int) -> Reduced:
    """Inside an SVG, a picture of few pixels takes the room on the page that the original did."""
    source = f"data:{image.media_type};base64,{b64encode(image.body).decode()}"
    box = f'width="{width}" height="{height}" preserveAspectRatio="none"'
    svg = f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {width} {height}" {box}>'
    return Reduced(f'{svg}<image {box} href="{source}"/></svg>'.encode(), "image/svg+xml")


def _is_worth_care(pixels: int, bytes_per_s: float) -> bool:
    if pixels <= _SCREENFUL_PIXELS:
        return bytes_per_s < _FAST_LINK_BYTES_PER_S
    return pixels <= _MAX_CAREFUL_PIXELS and bytes_per_s <= _SLOW_LINK_BYTES_PER_S


@dataclass(frozen=True)
class Coder:
    """Writes pixels in the best format that a browser accepts."""

    accepted: set[str]
    # The link is slow enough to pay for more encoding time.
    careful: bool

    def lossless(self, pixels: Image.Image) -> Reduced:
        if "image/webp" not in self.accepted:
            return _save(pixels, "PNG", optimize=self.careful)
        # For lossless WebP, both figures set the effort.
        effort = {"quality": 75, "method": 4} if self.careful else {"quality": 25, "method": 1}
        return _save(pixels, "WEBP", lossless=True, **effort)

    def lossy(self, pixels: Image.Image, quality: Quality) -> Reduced:
        if "image/avif" in self.accepted:
            speed = _AVIF_SPEED_CAREFUL if self.careful else _AVIF_SPEED_QUICK
            # Images are coded side by side already, and tiles for more threads cost bytes.
            threading = {"max_threads": 1, "autotiling": False}
            # Extra bits for smooth areas, in percent. The quick search smears those most.
            options = {**_AVIF_OPTIONS, "deltaq-strength": "110" if self.careful else "130"}
            return _save(pixels, "AVIF", quality=quality["AVIF"], speed=speed, advanced=options, **threading)
        if "image/webp" in self.accepted:
            return _save(pixels, "WEBP", quality=quality["WEBP"], method=5 if self.careful else 2)
        if pixels.mode == "RGBA":
            return self.lossless(pixels)
        return _save(pixels, "JPEG", quality=quality["JPEG"], optimize=True, progressive=True)


def _recode(picture: Picture, setting: Setting, accept: str, bytes_per_s: float) -> tuple[Reduced, float]:
    """The new image, and the share of the original's bytes that it has to stay under."""
    pixels = picture.pixels
    coder = Coder(accepted_types(accept), _is_worth_care(pixels.width * pixels.height, bytes_per_s))
    if setting == "off":
        return coder.lossless(placeholder(pixels.size)), 1
    if not picture.is_graphic:
        return coder.lossy(pixels, _QUALITY[setting]), _MAX_LOSSY_SHARE
    if picture.was_jpeg:
        return coder.lossy(pixels, _QUALITY["lettering" if setting == "lean" else "lean"]), _MAX_LOSSY_SHARE
    if setting == "lean":
        exact = coder.lossless(pixels)
        if len(exact.body) > max(
            _SHADED_FROM_BYTES, _SHADED_BITS_PER_PIXEL * pixels.width * pixels.height / 8
        ):
            gentle = coder.lossy(pixels, _QUALITY["lettering"])
            return gentle if 2 * len(gentle.body) < len(exact.body) else exact, 1
        return exact, 1
    few_colours = pixels.convert("RGBA").quantize(_TINY_GRAPHIC_COLOURS)
    candidates = coder.lossless(few_colours), coder.lossy(pixels, _QUALITY["lean"])
    return min(candidates, key=lambda candidate: len(candidate.body)), 1


def _save(pixels: Image.Image, image_format: str, **options: object) -> Reduced:
    file = io.BytesIO()
    pixels.save(file, image_format, icc_profile=pixels.info.get("icc_profile"), **options)
    return Reduced(file.getvalue(), f"image/{image_format.lower()}")
