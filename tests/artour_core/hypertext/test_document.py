import pytest

from artour_core.hypertext.document import charset_of, decoded, parse, with_sniffed_type
from wire_protocol.http import Headers

TEXTS = [
    ("shift_jis", "明日の航路は波が高くなるため、出港を見合わせることになりました。"),
    ("euc_jp", "明日の航路は波が高くなるため、出港を見合わせることになりました。"),
    ("gbk", "由于海上风浪较大，明天开往岛上的所有客船都将停止运行。"),
    ("big5", "由於海上風浪較大，明天開往島上的所有客船都將停止運行。"),
    ("euc_kr", "내일은 파도가 높아 섬으로 가는 모든 여객선의 운항이 중단됩니다."),
    ("cp1251", "Из-за высокой волны все завтрашние рейсы на остров отменены."),
    ("koi8_r", "Из-за высокой волны все завтрашние рейсы на остров отменены."),
    ("cp1252", "À cause de la houle, les traversées prévues demain sont annulées."),
    ("utf-8", "À cause de la houle, les traversées prévues demain sont annulées."),
    ("utf-8-sig", "À cause de la houle"),
    ("utf-16", "À cause de la houle"),
]


@pytest.mark.parametrize(("encoding", "text"), TEXTS)
def test_text_in_an_undeclared_encoding_is_read(encoding, text):
    assert decoded(text.encode(encoding), "text/plain") == text
    assert parse(f"<p>{text}".encode(encoding), "text/html").select_one("p").text == text


def test_a_declared_encoding_is_believed_unless_there_is_a_byte_order_mark():
    assert decoded("é".encode(), "text/plain; charset=latin1") == "Ã©"
    assert decoded("é".encode("utf-8-sig"), "text/plain; charset=latin1") == "é"


@pytest.mark.parametrize(
    ("lines", "is_html", "charset"),
    [
        (["TEXT/HTML ; Charset='KOI8-R'"], True, "koi8-r"),
        (["text/html; charset=koi8-r", "text/html"], True, "koi8-r"),
        (["text/plain; charset=koi8-r", "text/html"], True, None),
        (["text/html", "text/plain"], False, None),
        (["text/html, */*", "nonsense"], True, None),
        (["text/html charset=koi8-r"], True, None),
        (["text/html(a comment)"], True, None),
        (['text/html; note="a, text/plain"'], True, None),
    ],
)
def test_an_odd_content_type_is_read_as_a_browser_reads_it(lines, is_html, charset):
    headers = Headers(("Content-Type", line) for line in lines)
    assert (headers.is_html, charset_of(headers.get("content-type"))) == (is_html, charset)


@pytest.mark.parametrize(
    ("fields", "start", "is_html"),
    [
        ({}, b"\n <!DOCTYPE html>", True),
        ({"Content-Type": "unknown/unknown"}, b"<p>", True),
        ({"Content-Type": "html"}, b"<title>", True),
        ({}, b"Just words <p>", False),
        ({"Content-Type": "text/plain"}, b"<html>", False),
        ({"X-Content-Type-Options": "nosniff"}, b"<html>", False),
    ],
)
def test_a_page_with_no_type_is_html_if_it_starts_as_html_does(fields, start, is_html):
    assert with_sniffed_type(Headers(fields.items()), start).is_html == is_html
