"""What a reader can see of a page, and how much of that another form of the page has kept."""

import re
from collections import Counter
from typing import NamedTuple

from playwright.sync_api import Page

# The entries of a list box are not counted, since most are out of sight.
_SEEN = """() => {
  const isSeen = (element) => element.checkVisibility({ opacityProperty: true, visibilityProperty: true });
  const hasRoom = (boxes) => [...boxes].some((box) => box.width > 1 && box.height > 1 && box.right > 0);
  const texts = [];
  const links = [];
  const visit = (node) => {
    if (node.nodeType === Node.TEXT_NODE && node.parentElement && isSeen(node.parentElement)) {
      const range = document.createRange();
      range.selectNode(node);
      if (hasRoom(range.getClientRects())) texts.push(node.data);
    }
    if (node.localName === "select") return;
    if (node.localName === "a" && /^http/.test(node.href) && isSeen(node) && hasRoom(node.getClientRects())) {
      if (node.getAttribute("href") !== "#") links.push(node.href);
    }
    const isBlock = node.nodeType === Node.ELEMENT_NODE && getComputedStyle(node).display !== "inline";
    texts.push(isBlock || node.localName === "a" || node.localName === "br" ? " " : "");
    [...(node.shadowRoot?.childNodes ?? []), ...node.childNodes].forEach(visit);
    texts.push(isBlock || node.localName === "a" ? " " : "");
  };
  visit(document.body);
  return [texts.join(""), links];
}"""
# Chinese and Japanese have no spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\u3040-\u9fff]+")


class Seen(NamedTuple):
    words: Counter[str]
    links: set[str]

    @classmethod
    def on(cls, page: Page) -> "Seen":
        text, links = page.evaluate(_SEEN)
        return cls(Counter(_WORD.findall(text.lower())), set(links))

    def in_common_with(self, other: "Seen") -> "Seen":
        return Seen(self.words & other.words, self.links & other.links)

    def percent_kept_in(self, other: "Seen") -> tuple[float, float]:
        """Of its words, and of its links."""
        common = self.in_common_with(other)
        words = common.words.total() / self.words.total() if self.words else 1
        return 100 * words, 100 * (len(common.links) / len(self.links) if self.links else 1)
