"""Smaller versions of the images in a page, which lay out exactly as the originals do."""

from ssi.images.decoding import MAX_PIXELS
from ssi.images.reduction import Reduced, reduce

__all__ = ["MAX_PIXELS", "Reduced", "reduce"]
