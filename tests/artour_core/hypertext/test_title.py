import pytest
import webencodings

from artour_core.hypertext.title import title_of


@pytest.mark.parametrize(
    ("body", "content_type", "title"),
    [
        (b"<TITLE>\r\n Tides  &amp;\t<b> </TITLE>", "text/html", "Tides & <b>"),
        ("<title>潮汐表</title>".encode("shift_jis"), 'text/html; Charset="Shift_JIS"', "潮汐表"),
        ("<meta charset=koi8-r><title>Прилив</title>".encode("koi8-r"), "text/html; charset=odd", "Прилив"),
        ("<title>潮汐表</title>".encode("utf-16"), "text/html", "潮汐表"),
        (("<title>潮</title><p>" + "潮" * 9000).encode(), "", "潮"),
        (b"<style>" + b"a{}" * 50_000 + b"</style><title>Late</title>", "", "Late"),
        (b"<!--<title>No</title>--><svg><title>Icon</title></svg>", "", ""),
        (b"<title>" + b"x" * 999, "", "x" * 300),
        (b"", "", ""),
    ],
    ids=range(9),
)
def test_a_title_reads_as_in_a_tab(body, content_type, title):
    assert title_of(body, content_type) == title


def test_every_charset_label_is_understood():
    titles = {title_of(b"<title>Tides", f"text/html; charset={label}") for label in webencodings.LABELS}
    assert titles == {"Tides", ""}
