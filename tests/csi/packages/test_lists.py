import pytest

from csi.packages.lists import Addresses

URLS = ["https://a.test/x?y=1&z=2", "https://b.test/"]
BOOKMARKS = """<!DOCTYPE NETSCAPE-Bookmark-file-1>
<DL><p><DT><H3>Trip</H3>
<DL><p><DT><A HREF="https://a.test/x?y=1&amp;z=2#top" ADD_DATE="1">A</A>
<DT><A HREF="javascript:void(0)">A bookmarklet</A>
</DL><p><DT><A HREF="https://b.test/">B</A></DL>"""


def read(text):
    addresses = Addresses()
    addresses.add_list(text)
    return list(addresses.urls), addresses.skipped


@pytest.mark.parametrize(
    "text",
    [
        "https://a.test/x?y=1&z=2\nhttps://b.test/",
        "# For the trip\r\n\r\n  HTTPS://A.test/x?y=1&z=2 \r\nb.test\tthe tides\r\nb.test/\r\n",
        '"https://a.test/x?y=1&z=2"\r"https://b.test/",\r',
        "- [Tides](https://a.test/x?y=1&z=2)\n2. Port: https://b.test/",
        "<https://a.test/x?y=1&z=2>\nPort,https://b.test/,2026",
        "\ufeffURL,Title\nhttps://a.test/x?y=1&z=2,Tides\nb.test,Port",
        "URL,Title\nhttps://a.test/x?y=1&z=2,Tides\nhttps://b.test/,Port\n,\n",
        'My trip\n\nTitle;Link\n"Tides; see https://c.test/";https://a.test/x?y=1&z=2\nPort;b.test',
        '<feed xmlns="http://www.w3.org/2005/Atom"><entry><link href="https://a.test/x?y=1&amp;z=2"/></entry>'
        '<entry><link href="https://b.test/"/></entry></feed>',
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(text):
    assert read(text) == (URLS, [])


def test_a_bad_entry_is_named_and_the_rest_go_on():
    assert read(BOOKMARKS) == (URLS, ["Line 4: 'javascript:void(0)' is not a Web address."])
    assert read("Links\nb.test") == (URLS[1:], ["Line 1: 'Links' is not a Web address."])


def test_commas_and_brackets_that_belong_to_an_address_stay():
    urls = ["https://a.test/@1.5,2.5", "https://a.test/Wick_(port)"]
    assert read(f"{urls[0]}\n{urls[1]}\n[Wick]({urls[1]})") == (urls, [])
