"""Scales a picture of a lite page down to the box that it is shown in."""

from PIL import Image, ImageChops, ImageStat

from artour_core.http_cache import rules
from ssi.images.decoding import decode
from ssi.images.reduction import Coder, Quality, Reduced, accepted_types, placeholder, smaller_animation
from wire_protocol.http import Headers
from wire_protocol.pages import Fit

# Each pixel of a fitted picture is seen, so it bears less damage than one that the browser scales down.
_QUALITY: dict[str, Quality] = {
    "original": {"AVIF": 60, "WEBP": 75, "JPEG": 75},
    "lean": {"AVIF": 35, "WEBP": 35, "JPEG": 35},
    "tiny": {"AVIF": 22, "WEBP": 15, "JPEG": 18},
}
_GRAPHIC_COLOURS = {"original": 256, "lean": 64, "tiny": 16}
# AVIF's container takes about 300 bytes, and WebP's 30.
_SMALL_PIXELS = 100 * 100
# An animation with a shorter side is an ornament or a banner, and is stilled. A larger one may be a radar's loop.
_ORNAMENT_BELOW_PX = 200
_CAREFUL_PIXELS = 150_000
# In levels out of 255. Past this, a palette has lost faint lettering or thin lines.
_MAX_PALETTE_ERROR = 10


def may_change(headers: Headers) -> bool:
    return "content-encoding" not in headers and "no-transform" not in rules.directives(headers)


def fitted(body: bytes, fit: Fit, accept: str) -> Reduced | None:
    """The picture at the least size that covers the box, or None if the original is to be sent."""
    try:
        is_ornament = 0 < min(fit.width, fit.height) < _ORNAMENT_BELOW_PX
        if not (picture := decode(body, first_frame_will_do=is_ornament or fit.images == "off")):
            return smaller_animation(body, accept)
        pixels, accepted = picture.pixels, accepted_types(accept)
        scale = max(fit.width / pixels.width, fit.height / pixels.height)
        if 0 < scale < 1:
            size = max(1, round(pixels.width * scale)), max(1, round(pixels.height * scale))
            pixels = pixels.resize(size, Image.Resampling.LANCZOS, reducing_gap=3)
        area = pixels.width * pixels.height
        coder = Coder(accepted, careful=area <= _CAREFUL_PIXELS)
        if fit.images == "off":
            return coder.lossless(placeholder(pixels.size))
        quality = _QUALITY["lean" if picture.is_graphic and fit.images == "tiny" else fit.images]
        candidates = [coder.lossy(pixels, quality)]
        if area <= _SMALL_PIXELS:
            candidates.append(Coder(accepted - {"image/avif"}, careful=True).lossy(pixels, quality))
        if picture.is_graphic:
            few_colours = pixels.convert("RGBA").quantize(_GRAPHIC_COLOURS[fit.images])
            candidates.append(coder.lossless(few_colours if _is_like(few_colours, pixels) else pixels))
    except Exception:
        # Pillow's decoders raise nearly every kind of error on a damaged file.
        return None
    best = min(candidates, key=lambda candidate: len(candidate.body))
    return best if len(best.body) < len(body) else None


def _is_like(one: Image.Image, other: Image.Image) -> bool:
    difference = ImageChops.difference(*(each.convert("RGBA").convert("RGBa") for each in (one, other)))
    return max(ImageStat.Stat(difference).rms) <= _MAX_PALETTE_ERROR
