"""Makes a camera's photograph small enough for a costly link."""

import io

from PIL import ExifTags, Image

# The long side in pixels, and the quality. Size is given up only once quality has been.
_STEPS = [(1600, 82), (1600, 72), (1600, 60), (1280, 60), (1024, 60), (800, 55), (640, 45)]
_MAX_PIXELS = 250_000_000
_MAX_EXTRA_BYTES = 16 * 1024


def shrunk(jpeg: bytes, max_bytes: int) -> bytes | None:
    """A JPEG with the same orientation, date and place. None if this cannot be read, or is no smaller."""
    try:
        return _smallest(jpeg, max_bytes)
    except Exception:
        # Pillow raises nearly every kind of error on a damaged file.
        return None


def _smallest(jpeg: bytes, max_bytes: int) -> bytes | None:
    image = Image.open(io.BytesIO(jpeg), formats=["JPEG"])
    if image.width * image.height > _MAX_PIXELS:
        return None
    exif = image.getexif()
    details = exif.get_ifd(ExifTags.IFD.Exif)
    # A maker's note can be larger than the picture is to be, and its offsets would no longer hold.
    details.pop(ExifTags.Base.MakerNote, None)
    extras = {
        key: value
        for key in ("icc_profile", "xmp")
        if 0 < len(value := image.info.get(key) or b"") <= _MAX_EXTRA_BYTES
    }
    if b"Container" in extras.get("xmp", b""):
        # It describes a video or a gain map that follows the picture, and those are left out.
        del extras["xmp"]
    for side_px, quality in _STEPS:
        image.thumbnail((side_px, side_px), Image.Resampling.LANCZOS)
        if ExifTags.Base.ExifImageWidth in details:
            details[ExifTags.Base.ExifImageWidth], details[ExifTags.Base.ExifImageHeight] = image.size
        image.save(
            file := io.BytesIO(),
            "JPEG",
            quality=quality,
            optimize=True,
            progressive=True,
            exif=exif,
            **extras,
        )
        if file.tell() <= max_bytes:
            break
    return file.getvalue() if file.tell() < len(jpeg) else None
