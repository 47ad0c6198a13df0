"""Images for tests' sites, and what a browser made of a page's."""

import io

from PIL import Image

PNG = {"Content-Type": "image/png"}
CSS = {"Content-Type": "text/css"}
SCRIPT = {"Content-Type": "text/javascript"}


def png(width):
    file = io.BytesIO()
    Image.new("RGB", (width, width), "teal").save(file, "PNG")
    return file.getvalue()


def colour_of(page, selector):
    return page.locator(selector).evaluate("element => getComputedStyle(element).color")
