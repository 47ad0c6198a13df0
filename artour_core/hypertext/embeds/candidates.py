"""Choosing among the sizes and formats of one image. Each list has the browser's choice first."""

import re
from collections.abc import Iterator
from itertools import islice

from artour_core.hypertext.css.media import media_holds, quantity, slot_width_px
from artour_core.hypertext.css.syntax import STRING, URL, split, unquote
from artour_core.hypertext.document import media_type_of
from artour_core.hypertext.dom import Element

_MAX_CANDIDATES = 50
_CANDIDATE = re.compile(r"[\s,]*+(\S++)(?:(?<=,)|([^,]*+))")
_DESCRIPTOR = re.compile(r"(\d{1,9}(?:\.\d*+)?|\.\d++)([wx])(?:\s++\d++h)?")
_IMAGE = re.compile(
    rf"""image-set\(((?:{STRING}|[^()"']++|\((?:{STRING}|[^()"']++)*+\))*+)|{URL.pattern}|{STRING}""",
    re.IGNORECASE | re.DOTALL,
)
_TYPE = re.compile(r"type\(([^)]*+)")
_READABLE_TYPES = {"", "apng", "avif", "bmp", "gif", "jpeg", "jpg", "png", "svg+xml", "webp", "x-icon"}


def img_candidates(img: Element, pixel_ratio: float, prefix: str = "") -> list[str]:
    """The prefix is that of the attributes in which a lazy loader keeps the real addresses."""
    own = srcset_candidates(
        img.attr(f"{prefix}srcset") or "",
        img.attr("sizes") or "",
        img.attr(f"{prefix}src") or "",
        pixel_ratio,
    )
    chosen: list[str] = []
    others: list[str] = []
    for source in _picture_sources(img):
        srcset = source.attr(f"{prefix}srcset") or ""
        candidates = srcset_candidates(srcset, source.attr("sizes") or "", "", pixel_ratio)
        suits = _is_readable(source.attr("type") or "") and media_holds(
            source.attr("media") or "", pixel_ratio
        )
        (chosen if suits else others).extend(candidates)
    return (chosen + own + others)[:_MAX_CANDIDATES] if chosen or own else []


def srcset_candidates(srcset: str, sizes: str, src: str, pixel_ratio: float) -> list[str]:
    candidates = []
    by_width = False
    for found in islice(_CANDIDATE.finditer(srcset.rstrip(", \t\n\f\r")), _MAX_CANDIDATES):
        if descriptor := _DESCRIPTOR.fullmatch((found[2] or "").strip() or "1x"):
            density = float(descriptor[1])
            if descriptor[2] == "w":
                by_width = True
                density /= max(slot_width_px(sizes, pixel_ratio), 1)
            candidates.append((density, found[1].rstrip(",")))
    if src and not by_width:
        candidates.append((1, src))
    return _best_first(candidates, pixel_ratio) + ([src] if src and by_width else [])


def css_images(value: str, pixel_ratio: float) -> Iterator[list[str]]:
    """The candidates for each image in a declaration's value."""
    for found in islice(_IMAGE.finditer(value), _MAX_CANDIDATES):
        if found[2]:
            yield [unquote(found[2])]
        elif found[1]:
            options = map(_image_set_option, split(" ".join(found[1].split()))[:_MAX_CANDIDATES])
            yield _best_first([option for option in options if option], pixel_ratio)


def _image_set_option(option: str) -> tuple[float, str] | None:
    image, *descriptors = split(option, " ")
    url = URL.match(image)
    media_type = _TYPE.search(" ".join(descriptors))
    if (not url and image[0] not in "'\"") or (media_type and not _is_readable(unquote(media_type[1]))):
        return None
    return next(filter(None, map(quantity, descriptors)), 1), unquote(url[1] if url else image)


def _best_first(candidates: list[tuple[float, str]], pixel_ratio: float) -> list[str]:
    """The least dense candidate that is sharp on this screen, or else the densest."""
    ranked = sorted(candidates, key=lambda c: (c[0] < pixel_ratio, abs(c[0] - pixel_ratio)))
    return [reference for _, reference in ranked]


def _picture_sources(img: Element) -> list[Element]:
    if not isinstance(img.parent, Element) or img.parent.tag != "picture":
        return []
    before = islice(img.previous_siblings, _MAX_CANDIDATES)
    return [node for node in before if isinstance(node, Element) and node.tag == "source"][::-1]


def _is_readable(media_type: str) -> bool:
    return media_type_of(media_type).removeprefix("image/") in _READABLE_TYPES
