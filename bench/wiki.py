"""Articles for a real MediaWiki, made of the prose of the Python manual."""

import random
import re
from pathlib import Path

from bench import manuals

SOURCES = Path(manuals.PYTHON.root, "_sources")
ARTICLES = {
    "Design": "faq/design",
    "Sockets": "howto/sockets",
    "Unicode": "howto/unicode",
    "Classes": "tutorial/classes",
}
ROOT = Path("/usr/share/mediawiki")
STATIC = {f"/{name}/": ROOT / name for name in ("resources", "skins", "extensions")}
NEEDS = {"php": "php-cli", str(ROOT / "index.php"): "mediawiki", **manuals.needs(manuals.PYTHON)}


def paragraphs(source: str) -> list[str]:
    """The headings and the plain paragraphs of one chapter, as wikitext."""
    found = []
    for block in (SOURCES / f"{source}.rst.txt").read_text().split("\n\n"):
        if heading := re.fullmatch(r"\s*(.+)\n[-=]{4,}", block):
            found.append(f"== {heading[1]} ==")
        elif block[:1].isalpha():
            found.append(re.sub(r":\w+:|`", "", " ".join(block.split())))
    return found


def articles() -> dict[str, list[str]]:
    return {title: paragraphs(source) for title, source in ARTICLES.items()}


def edit(article: list[str], chance: random.Random) -> None:
    """Adds one paragraph and replaces another, both with text that is new to the wiki."""
    added, replacement = chance.sample(paragraphs("faq/programming"), 2)
    article.insert(chance.randrange(len(article)), added)
    article[chance.randrange(len(article))] = replacement


def wikitext(article: list[str]) -> str:
    return "\n\n".join(article)
