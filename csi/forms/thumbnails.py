"""Small pictures of the photographs in a form, by which its user knows them."""

import base64
import io

from artour_core.hypertext.forms.submissions import Field

_SIDE_PX = 480
_MAX_BYTES = 40 * 2**20
_MAX_PIXELS = 30_000_000
_SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8")


def is_photo(field: Field) -> bool:
    if not field.filename or field.content.length > _MAX_BYTES:
        return False
    start = field.content.read(12)
    return start.startswith(_SIGNATURES) or start[8:] == b"WEBP"


def thumbnail_of(field: Field) -> bytes | None:
    """A JPEG, the right way up. None for a file that is no picture, or is damaged or too large."""
    if not is_photo(field):
        return None
    # Pillow takes a while to load, and most runs of the CSI never need it.
    from PIL import Image, ImageOps

    try:
        data = field.content.read(field.content.length)
        image = Image.open(io.BytesIO(data), formats=["JPEG", "PNG", "GIF", "WEBP"])
        # A JPEG is decoded at a fraction of its size, so the limit is seldom reached by a camera's.
        image.draft("RGB", (_SIDE_PX, _SIDE_PX))
        if image.width * image.height > _MAX_PIXELS:
            return None
        image.thumbnail((_SIDE_PX, _SIDE_PX))
        upright = ImageOps.exif_transpose(image).convert("RGBA")
        white = Image.new("RGBA", upright.size, "white")
        Image.alpha_composite(white, upright).convert("RGB").save(file := io.BytesIO(), "JPEG")
    except Exception:
        # Pillow raises nearly every kind of error on a damaged file.
        return None
    return file.getvalue()


def thumbnail_url(field: Field) -> str:
    data = thumbnail_of(field)
    return f"data:image/jpeg;base64,{base64.b64encode(data).decode()}" if data else ""
