"""Checks where a page's links lead."""

from msgspec import Struct

from artour_core.jobs.crawler import BoundReached, Bounds, Crawler
from artour_core.jobs.host import Host
from artour_core.jobs.watch.polling import moved_to
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError, Request, Response, close_body

MAX_LINKS = 2000
LASTING_FAILURES = 3


class Trouble(Struct, array_like=True):
    verdict: str = ""
    """Empty while a failure may be a passing one."""
    failures: int = 0


async def check_links(host: Host, page_url: str, links: list[str], troubles: dict[str, Trouble]) -> str:
    """Brings `troubles` up to date, and gives them as a text. A site that turns robots away tells nothing."""
    fetch = await host.fetcher_from(page_url)

    async def fetch_head(request: Request) -> Response:
        """A GET, because many sites answer HEAD wrongly."""
        response = await fetch(request)
        if request.url.endswith("/robots.txt"):
            if response.status != 429:
                return response
            await close_body(response.body)
            raise FetchError(
                FailureKind.HTTP_REQUEST_DENIED, "The site is limiting requests, so it was left alone."
            )
        await close_body(response.body)
        return Response(response.status, response.headers.without("content-length", "content-type"))

    async def visit(url: str) -> list[str]:
        try:
            document = await crawler.get(url, follow="redirects")
        except BoundReached:
            raise
        except FetchError as error:
            if not error.kind.is_denial:
                note_failure(url, str(error), is_certain=False)
            return []
        if document.status < 400:
            troubles.pop(url, None)
            if target := moved_to(document):
                troubles[url] = Trouble(f"Moved: {url} is now {target}")
        elif document.status in (404, 410) or document.status >= 500:
            note_failure(url, f"Status {document.status}.", is_certain=document.status < 500)
        return []

    def note_failure(url: str, cause: str, *, is_certain: bool) -> None:
        trouble = troubles.setdefault(url, Trouble())
        trouble.failures = min(trouble.failures + 1, LASTING_FAILURES)
        if (is_certain or trouble.failures == LASTING_FAILURES) and not trouble.verdict.startswith("Broken"):
            trouble.verdict = f"Broken: {url} ({cause.rstrip('.')})"

    for url in troubles.keys() - set(links):
        del troubles[url]
    crawler = Crawler(fetch_head, host.politeness, Bounds(pages=MAX_LINKS))
    await crawler.walk(links, visit)
    lines = sorted(trouble.verdict for trouble in troubles.values() if trouble.verdict)
    return "\n".join(
        filter(None, [*(lines or ["No link is known to be broken or moved."]), crawler.cut_short])
    )
