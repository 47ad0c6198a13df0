"""The comic reader: saves today's strips from sites with different markup, through one interface.

Usage: python examples/comics.py FOLDER syndicate=URL gallery=URL
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path
from urllib.parse import urlsplit

from artour import UserError
from artour.web import Link, Links, Page, Text, Web


class SyndicateStrip(Page):
    name = Text("h1")
    # Banners are linked pictures too. Only the strip comes from the archive.
    picture = Link('down a >> down img if @src "archive"', Page)


class Syndicate(Page):
    strips = Links("down table >> down tr >> nth 2 >> down ul >> down a", SyndicateStrip)


class GalleryStrip(Page):
    name = Text("figure figcaption")
    picture = Link("meta[property='og:image'] @content", Page)


class Gallery(Page):
    strips = Links("//section[h2='Comics']//a", GalleryStrip)


SITES = {"syndicate": Syndicate, "gallery": Gallery}


def save_strips(web: Web, sites: list[Syndicate | Gallery], folder: Path) -> Iterator[str]:
    """Yields a line for each strip. One that is broken does not stop the others."""
    web.load(sites)
    strips = [strip for site in sites for strip in site.strips]
    web.load(strips)
    for strip in strips:
        try:
            if not strip.picture:
                raise UserError(f"{strip.url}: It has no strip today.")
            file_name = f"{strip.name} {Path(urlsplit(strip.picture.url).path).name}"
            path = folder / re.sub(r"[^\w.]+", "-", file_name).strip(".-")
            path.write_bytes(strip.picture.reply.body)
            yield f"{strip.name}: {path.name}"
        except UserError as error:
            yield str(error)


def main(folder: str, *pairs: str, web: Web | None = None) -> None:
    web = web or Web()
    sites = [SITES[kind](web, url) for kind, _, url in (pair.partition("=") for pair in pairs)]
    Path(folder).mkdir(exist_ok=True)
    for line in save_strips(web, sites, Path(folder)):
        print(line)


if __name__ == "__main__":
    if len(sys.argv) < 3 or any(pair.partition("=")[0] not in SITES for pair in sys.argv[2:]):
        sys.exit(__doc__)
    try:
        main(*sys.argv[1:])
    except UserError as error:
        sys.exit(str(error))
