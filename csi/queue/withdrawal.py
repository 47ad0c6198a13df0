"""Asks the SSI to give back a form that it may have sent."""

from csi.errors import UserError
from csi.link.link import Link
from csi.queue.entries import Entry
from csi.wording import count_text
from wire_protocol.http import FetchError
from wire_protocol.messages import Withdraw, Withdrawal
from wire_protocol.streams import Priority


async def withdraw(link: Link, entry: Entry) -> None:
    """Returns only on the SSI's word that it has not gone and never will."""
    asking = Withdraw(entry.details.errand_id, entry.details.run_ids)
    try:
        stream = (await link.ready()).open(asking, Priority.PAGE)
        async with link.outage_timeout(0):
            answer = await stream.expect(Withdrawal)
        stream.end()
    except FetchError:
        raise UserError(
            f"Entry {entry.id} is on its way, and only the server can say whether it has gone. "
            "Try again when the link is up."
        ) from None
    if not answer.confirmed:
        raise UserError(f"It is too late: entry {entry.id} may have been sent. Its outcome is on its way.")


def raise_refusals(refusals: list[str], others: int, fate: str) -> None:
    """Names the forms that could not be taken back, if any, and says what became of the other entries."""
    if refusals:
        done = [f"{count_text(others, 'other entry was', 'other entries were')} {fate}."] if others else []
        raise UserError(" ".join(refusals + done))
