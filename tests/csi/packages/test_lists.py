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
        '<feed xmlns="http://www.w3.org/2005/Atom"><entry><link href="https://a.test/x?y=1&amp;z=2"/></entry>'
        '<entry><link href="https://b.test/"/></entry></feed>',
    ],
)
def test_a_list_reads_the_same_however_it_was_saved(text):
    assert read(text) == (URLS, [])


def test_a_bad_entry_is_named_and_the_rest_go_on():
    assert read(BOOKMARKS) == (URLS, ["Line 4: 'javascript:void(0)' is not a Web address."])
    assert read("Links\nb.test") == (URLS[1:], ["Line 1: 'Links' is not a Web address."])
