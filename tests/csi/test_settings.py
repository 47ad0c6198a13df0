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
    ("pattern", "host"), [(" *.Bücher.example. ", "www.xn--bcher-kva.example"), (" 10.0.0.0/8 ", "10.1.2.3")]
)
def test_a_pattern_matches_as_it_was_typed(pattern, host):
    assert is_listed(host, tuple(CsiSettings(direct=[pattern]).direct))
