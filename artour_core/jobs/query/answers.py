"""Gathers the news from all sites into one answer."""

from collections import Counter

from artour_core.jobs.peers import Peer, closeness
from artour_core.jobs.query.messages import Answer, Finding, News, Page, Reading, rank
from artour_core.jobs.query.pages import HITS_PER_PAGE

MAX_FOUND_PAGES = 500
_FAILURES_LISTED = 5


class Gathering:
    """The pages that one query has read and found so far, from this SSI and from its peers."""

    def __init__(self) -> None:
        self.readings: dict[str, Reading] = {}
        self.findings: dict[str, Finding] = {}
        self.bytes = 0
        self.cut_short = ""
        self.lost_peers: list[str] = []
        self._read_by: Counter[str] = Counter()

    def add(self, news: News, peer: Peer | None) -> None:
        """A peer is believed about its own sites only."""
        self.bytes += news.bytes
        self.cut_short = self.cut_short or news.cut_short[:200]
        for reading in news.readings:
            if not peer or closeness(peer.sites, reading.url):
                self._read_by.update([peer.name] if peer and reading.is_read else [])
                # A page that a lost peer had read is no less read if this SSI cannot reach it.
                if reading.url not in self.readings or not reading.failure:
                    self.readings[reading.url] = reading
        for finding in news.findings:
            url = finding.trail[-1]
            is_better = url not in self.findings or rank(finding.trail) < rank(self.findings[url].trail)
            if is_better and (not peer or closeness(peer.sites, url)):
                self.findings[url] = finding

    def answer(self) -> Answer:
        nearest = sorted(self.findings.values(), key=lambda finding: rank(finding.trail))[:MAX_FOUND_PAGES]
        cut_short = self.cut_short
        if len(self.findings) > len(nearest):
            cut_short = f"{cut_short} Only the nearest {len(nearest)} pages are listed.".strip()
        failures = sorted((each.url, each.failure) for each in self.readings.values() if each.failure)
        return Answer(
            pages=self._tree(nearest),
            found_count=len(self.findings),
            read_count=sum(each.is_read for each in self.readings.values()),
            peers=dict(sorted(self._read_by.items())),
            failures=failures[:_FAILURES_LISTED],
            failure_count=len(failures),
            cut_short=cut_short,
            lost_peers=self.lost_peers,
        )

    def _tree(self, findings: list[Finding]) -> list[Page]:
        """Each trail shares its beginning with the one before, as far as they agree."""
        pages: list[Page] = []
        before: tuple[str, ...] = ()
        for finding in sorted(findings, key=lambda finding: finding.trail):
            shared = next((at for at, url in enumerate(before) if finding.trail[at] != url), len(before))
            for depth, url in enumerate(finding.trail[shared:], shared):
                pages.append(Page(url, self.readings.get(url, Reading(url)).title, depth))
            last, before = pages[-1], finding.trail
            last.hits = finding.hits[:HITS_PER_PAGE]
            last.hit_count = finding.hit_count
            last.is_found = True
        return pages
