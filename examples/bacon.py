"""The Kevin Bacon game: the shortest chain of films between two actors, on a site with a page for each.

Usage: python examples/bacon.py ACTOR_URL ACTOR_URL
"""

import sys

from artour import UserError
from artour.web import Links, Page, Text, Web


class Film(Page):
    name = Text("h1")
    # The director is linked too, under another heading.
    neighbours = Links('down h2 if "Actors" >> across ul until h2 >> down a', lambda: Actor)


class Actor(Page):
    name = Text("h1")
    neighbours = Links('down h2 if "Films" >> across ul until h2 >> down a', Film)


type Credit = Actor | Film


def shortest_chain(web: Web, first: Actor, last: Actor) -> list[Credit]:
    """Breadth first from both ends, always on the side with fewer pages to read. Empty if there is no chain."""
    if first == last:
        return [first]
    chains: list[dict[Credit, list[Credit]]] = [{first: [first]}, {last: [last]}]
    edges: list[list[Credit]] = [[first], [last]]
    while all(edges):
        side = int(len(edges[1]) < len(edges[0]))
        pages, edges[side] = edges[side], []
        web.load(pages)
        for page in pages:
            for neighbour in page.neighbours:
                if neighbour in chains[1 - side]:
                    chain = chains[side][page] + chains[1 - side][neighbour][::-1]
                    return chain[::-1] if side else chain
                if neighbour not in chains[side]:
                    chains[side][neighbour] = [*chains[side][page], neighbour]
                    edges[side].append(neighbour)
    return []


def main(first_url: str, last_url: str, web: Web | None = None) -> None:
    web = web or Web()
    chain = shortest_chain(web, Actor(web, first_url), Actor(web, last_url))
    web.load(chain)
    print(" > ".join(page.name for page in chain) or "No films join them.")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    try:
        main(sys.argv[1], sys.argv[2])
    except UserError as error:
        sys.exit(str(error))
