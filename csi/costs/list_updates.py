"""Fetches the block lists that are named by address. The SSI sends a new version as its difference from the last."""

import time
from contextlib import suppress
from dataclasses import dataclass
from email.utils import formatdate
from pathlib import Path

from artour_core.browsing.redirects import MAX_REDIRECTS
from artour_core.runtime.backoff import Backoff
from artour_core.storage.key_files import write_private
from csi.costs.block_lists import MAX_LIST_BYTES, BlockList
from csi.costs.policy import CostPolicy
from csi.errors import UserError
from csi.link.exchanges import exchange
from csi.link.links import Links
from wire_protocol.failures import FailureKind
from wire_protocol.http import Body, FetchError, Headers, body_of, close_body, host_of, location_of, read_body
from wire_protocol.messages import Fetch, name_of

_EVERY_S = 86400
_METERED_EVERY_S = 7 * 86400
_BACKOFF = Backoff(60, _EVERY_S, factor=4)


@dataclass(frozen=True)
class _LastVersion:
    """The one body that a list's next version may be coded against."""

    data: bytes

    def find(self, ref: bytes) -> bytes | None:
        return self.data if name_of(self.data).startswith(ref) else None

    async def open(self, name: bytes) -> Body | None:
        return body_of(self.data) if self.find(name) is not None else None


class ListUpdates:
    """Asks for each such list daily, or weekly on a metered link, when the link is up for other reasons."""

    def __init__(self, links: Links, policy: CostPolicy) -> None:
        self._links, self._policy = links, policy
        self._retries: dict[str, tuple[int, float]] = {}
        """For each list whose last fetch failed: how many have, and when to try again."""

    async def fetch_due(self) -> None:
        for each in self._policy.lists.lists:
            failures, retry_at = self._retries.get(each.name, (0, 0))
            if not each.is_address or retry_at > time.monotonic() or not self._is_due(each):
                continue
            try:
                await self.fetch(each)
                self._retries.pop(each.name, None)
            except UserError as error:
                each.fetch_problem = str(error)
                self._retries[each.name] = failures + 1, time.monotonic() + _BACKOFF.delay_s(failures)

    async def fetch(self, block_list: BlockList) -> None:
        """Raises UserError with the cause. The copy of before is then kept."""
        try:
            data = await self._newer(block_list.name, block_list.file)
            if data is not None:
                await block_list.check(data)
                block_list.file.parent.mkdir(parents=True, exist_ok=True)
                write_private(block_list.file, data)
            block_list.file.touch()
        except (FetchError, OSError) as error:
            raise UserError(f"Could not fetch {block_list.name}. {error}") from None
        block_list.fetch_problem = ""

    def _is_due(self, block_list: BlockList) -> bool:
        link, age_s = self._links.to(block_list.name), float("inf")
        with suppress(OSError):
            age_s = time.time() - block_list.file.stat().st_mtime
        is_old = age_s > (_METERED_EVERY_S if self._links.is_metered(link) else _EVERY_S)
        is_barred = self._policy.is_barred_by_profile(host_of(block_list.name))
        return is_old and link.state == "up" and self._policy.may_use(link) and not is_barred

    async def _newer(self, url: str, file: Path) -> bytes | None:
        """None if it has not changed."""
        headers, held = Headers([("Accept", "text/plain, */*"), ("Accept-Encoding", "gzip, br")]), b""
        if file.exists():
            headers = headers.plus(("If-Modified-Since", formatdate(file.stat().st_mtime, usegmt=True)))
            held = file.read_bytes()
        link = self._links.to(url)
        for _ in range(1 + MAX_REDIRECTS):
            response = await exchange(link, Fetch("GET", url, headers), None, _LastVersion(held))
            data = await read_body(response.body, MAX_LIST_BYTES)
            await close_body(response.body)
            if response.status == 304 or (response.status == 200 and data is not None):
                return data if response.status == 200 else None
            if not (url := location_of(url, response) or "") or self._links.to(url) is not link:
                break
        cause = (
            f"It is over {MAX_LIST_BYTES // 10**6} MB."
            if data is None
            else f"The site answered {response.status}."
        )
        raise FetchError(FailureKind.HTTP_PROTOCOL_ERROR, cause)
