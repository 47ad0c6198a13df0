import pytest

from artour_core.hypertext.urls import typed_url


@pytest.mark.parametrize(
    ("text", "url"),
    [
        (" example.org:8443/a ", "https://example.org:8443/a"),
        ("HTTP://Example.org", "http://example.org/"),
        ("example.org/2020/https://example.com/", "https://example.org/2020/https://example.com/"),
        ("ftp://example.org/", None),
        ("", None),
    ],
)
def test_a_typed_address_may_leave_out_its_scheme_even_if_it_holds_another(text, url):
    assert typed_url(text) == url
