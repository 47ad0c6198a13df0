"""What Chromium accepts is compared in tests/differential. These are the cases that it cannot show."""

import ssl
from contextlib import ExitStack, closing

import pytest

from ssi.origins.client import Origins
from ssi.origins.network import OPEN, Guard
from ssi.origins.trust import Trust
from tests.ssi.origins.asking import BROWSER, ask
from tests.support import certificates
from tests.support.certificates import Showing, for_host
from tests.support.origin import Origin
from wire_protocol.failures import FailureKind
from wire_protocol.http import FetchError

ROOT = certificates.authority("root")


@pytest.fixture(scope="module")
def trust(tmp_path_factory):
    (file := tmp_path_factory.mktemp("trust") / "root.pem").write_bytes(ROOT.pem)
    return Trust(str(file))


@pytest.fixture
def showing(tmp_path):
    with ExitStack() as stack:
        yield lambda *chain, **options: stack.enter_context(
            closing(Origin(Showing(tmp_path, *chain, **options)))
        )


async def test_a_missing_intermediate_is_fetched_once(origins, showing, plain_origin):
    middle = certificates.authority("middle", ROOT)
    site = showing(for_host("site.test", middle, issuer_url=plain_origin.serve("/middle", middle.der)))
    assert [(await ask(origins, site.url(), owner=owner)).status for owner in (1, 2)] == [404] * 2
    assert len(plain_origin.asked) == 1


@pytest.mark.parametrize("issuer_name", ["stranger", "STRANGER", "root"])
async def test_a_fetched_issuer_is_never_trusted_for_itself(origins, showing, plain_origin, issuer_name):
    signer = certificates.authority(issuer_name)
    stranger = certificates.authority("stranger", signer, key=signer.key)
    site = showing(
        for_host("site.test", stranger, issuer_url=plain_origin.serve("/", stranger.pem + signer.pem))
    )
    with pytest.raises(FetchError, match="not trusted"):
        await ask(origins, site.url())
    assert plain_origin.asked and not site.asked


async def test_a_certificate_cannot_lead_to_an_address_that_the_guard_forbids(
    trust, showing, plain_origin, monkeypatch
):
    async def resolve(host, port):
        return await (OPEN if port == site.port else Guard([])).resolve(host, port)

    middle, guard = certificates.authority("middle", ROOT), Guard([])
    site = showing(for_host("site.test", middle, issuer_url=plain_origin.serve("/middle", middle.der)))
    monkeypatch.setattr(guard, "resolve", resolve)
    with closing(Origins(guard, trust)) as guarded, pytest.raises(FetchError, match="not trusted"):
        await ask(guarded, site.url())
    assert not plain_origin.asked


@pytest.mark.parametrize(
    "options",
    [
        {"client_certificate": ssl.CERT_REQUIRED},
        {"client_certificate": ssl.CERT_REQUIRED, "newest": ssl.TLSVersion.TLSv1_2},
        {"client_certificate": ssl.CERT_OPTIONAL},
    ],
)
async def test_a_site_that_wants_a_client_certificate_is_named_as_such(origins, showing, options):
    site = showing(for_host("site.test", ROOT), **options)
    with pytest.raises(FetchError, match="asks for a client certificate") as raised:
        await ask(origins, site.serve("/", b"No certificate was sent", status=400), headers=BROWSER)
    assert raised.value.kind is FailureKind.TLS_ALERT_RECEIVED


async def test_a_site_that_does_without_one_and_a_plain_400_pass(origins, showing):
    for mode, status in (ssl.CERT_OPTIONAL, 200), (ssl.CERT_NONE, 400):
        site = showing(for_host("site.test", ROOT), client_certificate=mode)
        assert (await ask(origins, site.serve("/", b"own", status=status), headers=BROWSER)).body == b"own"
