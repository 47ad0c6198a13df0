import io

import pytest

from artour_core.hypertext.forms.matching import match
from artour_core.hypertext.forms.pages import parse_page
from artour_core.hypertext.forms.submissions import parse_submission

SITE = "https://example.com"
PAGE = """
<form action=/find?dropped=1><input name=q><button>Find</button></form>
<form method=post action=/row><input type=hidden name=id value=1><input name=q><button>One</button></form>
<form method=post action=/row><input type=hidden name=id value=2><input name=q><button>Two</button></form>
<form method=post action=/row?id=3><input name=q><button>Three</button></form>
<form method=post action=/row?id=4><input name=q><button>Four</button></form>
<form method=post><input name=名前><input name=age><button name=do value=save>Save</button>
<button name=do value=copy>Copy</button><button formaction=/bin>Bin</button>
<input type=image name=map alt=Map></form>
"""
NAME = "%96%BC%91O"


@pytest.mark.parametrize(
    ("method", "path", "body", "expected"),
    [
        ("GET", "/find?q=a", "", (0, "Find")),
        ("POST", "/row", "id=2&q=a", (2, "Two")),
        ("POST", "/row", "id=1&q=a&added=by-script", (1, "One")),
        ("POST", "/row?id=4", "q=a", (4, "Four")),
        ("POST", "/page", f"{NAME}=a&age=1&do=copy", (5, "Copy")),
        ("POST", "/page", f"{NAME}=a&age=1&map.x=1&map.y=2", (5, "Map")),
        ("POST", "/page", f"{NAME}=a&age=1", (5, None)),
        ("POST", "/bin", f"{NAME}=a&age=1", (5, "Bin")),
        ("POST", "/set-by-script", f"{NAME}=a&age=1&do=save", (5, "Save")),
        ("POST", "/elsewhere", "q=a", None),
        ("POST", "/row", "other=1", None),
    ],
)
def test_a_submission_is_traced_to_its_form_and_button(method, path, body, expected):
    page = parse_page(PAGE.encode("shift_jis"), "text/html; charset=shift_jis", f"{SITE}/page")
    content_type = "application/x-www-form-urlencoded"
    found = match(page.forms, parse_submission(method, SITE + path, content_type, io.BytesIO(body.encode())))
    assert (found and (found.form.index, found.button and found.button.label)) == expected
