"""Pairs running SSIs as peers."""

import asyncio
from itertools import combinations

from ssi.identity import fingerprint
from ssi.peers.records import PeerRecords
from ssi.records import open_database
from tests.support.processes import wait_until
from wire_protocol.invites import Invite


def with_peers(ssi, work):
    """What `artour peer` does, without the time that it takes to start."""

    async def do():
        db = await open_database(ssi.data / "ssi")
        try:
            result = work(PeerRecords(db))
            return await result if asyncio.iscoroutine(result) else result
        finally:
            await db.close()

    return asyncio.run(do())


def make_peers(*members):
    """Each member is (ssi, name, the sites that it is close to). Returns once all know all."""
    for one, other in combinations(members, 2):
        _pair(*one, *other)
    for ssi, _, _ in members:
        wait_for_peers(ssi)


def wait_for_peers(ssi):
    def are_connected():
        return all(each.seen_at and not each.fault for each in with_peers(ssi, PeerRecords.all))

    wait_until(are_connected, "the peers to connect")


def _pair(ssi, name, sites, other, other_name, other_sites):
    secret = with_peers(ssi, lambda records: records.invite(other_name, sites))
    invite = Invite("127.0.0.1", ssi.port, fingerprint(ssi.data / "ssi"), secret)
    with_peers(other, lambda records: records.add(name, invite, other_sites))
