"""Recodes a GIF that moves, with every pixel and every pause as they were."""

import io

from PIL import Image, ImageSequence

# Of all frames together. They are held at once, at four bytes each.
_MAX_PIXELS = 12_000_000
# Browsers show a frame with a shorter pause than this for a tenth of a second.
_MIN_PAUSE_MS, _USUAL_PAUSE_MS = 20, 100


def as_webp(body: bytes) -> bytes | None:
    """None for anything but a GIF with several frames, and for a very long one. Raises if it is corrupt."""
    if not body.startswith(b"GIF"):
        return None
    image = Image.open(io.BytesIO(body), formats=["GIF"])
    # A GIF counts its repeats, and a WebP its plays. For both, zero is for ever.
    repeats = image.info.get("loop")
    plays = 1 if repeats is None else repeats and min(repeats + 1, 0xFFFF)
    frames: list[Image.Image] = []
    pauses_ms = []
    for frame in ImageSequence.Iterator(image):
        if (len(frames) + 1) * frame.width * frame.height > _MAX_PIXELS:
            return None
        frames.append(frame.convert("RGBA"))
        pause_ms = frame.info.get("duration", 0)
        pauses_ms.append(pause_ms if pause_ms >= _MIN_PAUSE_MS else _USUAL_PAUSE_MS)
    if len(frames) < 2:
        return None
    timing = {"duration": pauses_ms, "loop": plays}
    # Key frames only help a player to seek.
    coding = {"lossless": True, "quality": 50, "method": 2, "kmax": 0, "background": (0, 0, 0, 0)}
    frames[0].save(file := io.BytesIO(), "WEBP", save_all=True, append_images=frames[1:], **timing, **coding)
    return file.getvalue()
