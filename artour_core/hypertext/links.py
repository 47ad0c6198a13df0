"""Where a document leads: a page's links, a feed's entries, a sitemap's pages."""

from artour_core.hypertext import dom
from artour_core.hypertext.dom import Document
from artour_core.hypertext.urls import Base


def base_of(document: Document, url: str) -> Base:
    element = document.select_one("base[href]")
    stated = element and Base(url).resolve(element.attr("href") or "")
    return Base(stated or url, document.encoding or "utf-8")


def links_for_robots(document: Document, url: str) -> list[str]:
    """Each once, in document order, without those that the page asks robots not to follow."""
    if document.select_one("meta[name=robots i]:is([content*=nofollow i], [content=none i])"):
        return []
    anchors = document.select(":is(a, area)[href]:not([rel~=nofollow i])")
    references = dict.fromkeys((anchor.attr("href") or "").partition("#")[0] for anchor in anchors)
    return list(dict.fromkeys(filter(None, map(base_of(document, url).resolve, references))))


def listed_in(text: str) -> list[str] | None:
    """The references in a feed, a sitemap or an index of sitemaps. None if it is none of them."""
    document = dom.parse(text)
    if document.select_one("urlset, sitemapindex"):
        # The forgiving parser reads a CDATA section as a comment.
        plain = dom.parse(text.replace("<![CDATA[", "").replace("]]>", ""))
        return [place.text.strip() for place in plain.select(":is(url, sitemap) > loc")]
    # As XML, only version 2.0 of RSS is known.
    feed = dom.extract.feed(text) or document.feed()
    return None if feed is None else [entry.link for entry in feed.entries if entry.link]
