"""The guard's judgement of addresses. Nothing here makes a connection."""

import pytest

from ssi.origins.network import Guard

PRIVATE = [
    "127.0.0.1",
    "0.0.0.0",
    "10.1.2.3",
    "169.254.7.7",
    "100.64.0.1",
    "224.0.0.9",
    "::1",
    "fd00::1",
    "fe80::1",
]
WRAPPED = ["::ffff:10.0.0.1", "64:ff9b::a00:1", "2002:a00:1::"]


@pytest.mark.parametrize("address", PRIVATE + WRAPPED)
def test_a_private_address_is_refused_however_it_is_written(address):
    assert not Guard([]).allows(address)


def test_an_allowed_network_opens_that_network_alone():
    guard = Guard(["10.1.0.0/16"])
    assert guard.allows("10.1.2.3") and guard.allows("93.184.216.34") and not guard.allows("10.2.0.1")
