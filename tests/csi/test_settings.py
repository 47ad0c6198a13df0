import pytest

from csi.settings import CsiSettings, is_listed


@pytest.mark.parametrize("setting", ["direct", "passthrough", "never_block"])
@pytest.mark.parametrize(
    "pattern", ["x" * 64 + ".example", "a\u05d0.example", "https://bank.example", "10.0.0/8"]
)
def test_a_pattern_that_no_host_can_match_is_refused_at_once(setting, pattern):
    with pytest.raises(ValueError, match="is not a host or a network"):
        CsiSettings(**{setting: [pattern]})


@pytest.mark.parametrize(
    ("pattern", "host"),
    [
        ("faß.example", "xn--fa-hia.example"),
        (" *.Bücher.example. ", "www.xn--bcher-kva.example"),
        (" 10.0.0.0/8 ", "10.1.2.3"),
    ],
)
def test_a_pattern_matches_as_it_was_typed(pattern, host):
    assert is_listed(host, tuple(CsiSettings(direct=[pattern]).direct))


def test_names_that_only_a_local_network_knows_are_direct():
    local = ["printer", "nas.lan", "router.home.arpa", "wiki.corp.internal", "box.local"]
    others = ["example.com", "lan.example", "milan.it", "internal.example", "2001:db8::1", "8.8.8.8"]
    assert [host for host in local + others if is_listed(host, tuple(CsiSettings().direct))] == local
