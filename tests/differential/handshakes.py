"""Servers whose certificates or ciphers are out of the ordinary. A browser accepts some and refuses others."""

import ssl

from cryptography import x509
from cryptography.hazmat.primitives.serialization import Encoding, pkcs7
from cryptography.x509.oid import ExtendedKeyUsageOID

from tests.support.certificates import Showing, authority, for_host, issue, rsa_key

HOST = "secure.site.test"
ROOT = authority("a root")
BARE_ROOT = authority("a root with no key usage", has_key_usage=False, is_critical=False)


def handshakes(folder, issuers):
    """By name, the host to ask for and what its server shows. `issuers` is a plain site for linked certificates."""

    def showing(*chain, host=HOST, **options):
        return host, Showing(folder, *chain, **options)

    def linked(name, body):
        issuers.serve(f"/{name}", body, {"Content-Type": "application/pkix-cert"})
        return issuers.url(f"/{name}", "127.0.0.1")

    def lone(name, issuer, spell=lambda issued: issued.der, **options):
        middle = authority(name, issuer, **options)
        return showing(for_host(HOST, middle, issuer_url=linked(name, spell(middle))))

    def as_pkcs7(issued):
        return pkcs7.serialize_certificates([issued.certificate], Encoding.DER)

    middle, upper, rsa = (
        authority("middle", ROOT),
        authority("upper", ROOT),
        for_host(HOST, ROOT, key=rsa_key()),
    )
    wildcard, no_authority = for_host("*.site.test", ROOT), for_host("other.test", ROOT)
    for_clients = [(x509.ExtendedKeyUsage([ExtendedKeyUsageOID.CLIENT_AUTH]), False)]
    return {
        "whole chain": showing(for_host(HOST, middle), middle),
        "chain with extras, out of order": showing(for_host(HOST, middle), ROOT, upper, middle),
        "linked intermediate": lone("der", ROOT),
        "linked intermediate in PEM": lone("pem", ROOT, lambda issued: issued.pem),
        "linked intermediate in PKCS 7": lone("pkcs7", ROOT, as_pkcs7),
        "two linked intermediates": lone("lower", upper, issuer_url=linked("upper", upper.der)),
        "linked intermediate that has expired": lone("expired", ROOT, days=(-9, -2)),
        "linked stranger": lone("stranger", None),
        "missing intermediate with no link": showing(for_host(HOST, authority("unlinked", ROOT))),
        "authority with no key usage": showing(for_host(HOST, BARE_ROOT)),
        "issuer that is no authority": showing(for_host(HOST, no_authority), no_authority),
        "CBC suite": showing(rsa, ciphers="ECDHE-RSA-AES128-SHA"),
        "RSA suite": showing(rsa, ciphers="AES128-GCM-SHA256"),
        "RSA and CBC suite": showing(rsa, ciphers="AES256-SHA"),
        "suite that browsers never offer": showing(rsa, ciphers="ECDHE-RSA-AES128-SHA256"),
        "TLS 1.2": showing(rsa, newest=ssl.TLSVersion.TLSv1_2),
        "wildcard": showing(wildcard),
        "underscore under a wildcard": showing(wildcard, host="a_b.site.test"),
        "underscore two labels under a wildcard": showing(wildcard, host="a_b.c.site.test"),
        "underscore under another wildcard": showing(wildcard, host="a_b.other.test"),
        "underscore with an expired wildcard": showing(
            for_host("*.site.test", ROOT, days=(-9, -2)), host="a_b.site.test"
        ),
        "name with a final dot": showing(wildcard, host=f"{HOST}."),
        "partial wildcard": showing(for_host("sec*.site.test", ROOT)),
        "another name": showing(no_authority),
        "common name alone": showing(issue(HOST, ROOT)),
        "expired": showing(for_host(HOST, ROOT, days=(-9, -2))),
        "not yet valid": showing(for_host(HOST, ROOT, days=(2, 9))),
        "self-signed": showing(for_host(HOST, None)),
        "for clients alone": showing(for_host(HOST, ROOT, extensions=for_clients)),
    }
