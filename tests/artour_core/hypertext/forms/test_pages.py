import pytest

from artour_core.hypertext.forms.pages import parse_page

URL = "https://example.com/a/page?x=1"


def forms(markup, content_type="text/html; charset=utf-8"):
    return parse_page(markup.encode(), content_type, URL).forms


@pytest.mark.parametrize(
    ("markup", "owned"),
    [
        ("<form><input name=a></form><input name=b>", ["a"]),
        ("<form><svg><input type=hidden name=b /></svg><input name=a></form>", ["a"]),
        ("<input name=a form=f><form id=f><input name=b form=none></form>", ["a"]),
        (
            "<table><form><tr><td><input name=a></tr></form><form><tr><td><input name=b></form></table>",
            ["a", "b"],
        ),
        ("<div><form></div>\r\n é😀<input name=a></form><input name=b>", ["a"]),
        ("<form><input name=a><form><input name=b></form><input name=c>", ["ab"]),
        ("<form><div></form><input name=a></div><input name=b>", ["a"]),
        ("<table><form><script>'</form>'</script><!--</form>--><tr><td><input name=a></table>", ["a"]),
        ("<form><template><input name=a></template><noscript><input name=b></noscript><input name=c>", ["c"]),
    ],
)
def test_each_control_belongs_to_the_form_that_a_browser_gives_it(markup, owned):
    assert ["".join(control.name for control in form.controls) for form in forms(markup)] == owned


def test_controls_have_their_defaults_and_labels():
    [form] = forms(
        "<form><label for=n>Notes:</label><textarea id=n name=n>\r\none\r\ntwo</textarea>"
        "<label>Size <select name=s multiple>"
        "<option selected>S<option>M<option selected value=l>L</select></label>"
        "<input type=CHECKBOX name=c aria-label=Urgent><input type=hidden name=h>"
        "<fieldset disabled><input type=radio name=r checked></fieldset><button name=b value=1>Go</button>"
    )
    assert [(c.kind, c.defaults, c.label, c.visible, c.disabled) for c in form.controls] == [
        ("textarea", ("one\ntwo",), "Notes", True, False),
        ("select", ("S", "l"), "Size", True, False),
        ("checkbox", (), "Urgent", True, False),
        ("hidden", ("",), "", False, False),
        ("radio", ("on",), "", True, True),
        ("submit", ("1",), "Go", True, False),
    ]


def test_forms_have_their_action_method_and_encoding():
    found = forms(
        "<base href=/b/><form method=put></form>"
        "<form action=' save#x' method=Post enctype=TEXT/plain accept-charset='odd utf-8'></form>",
        "text/html; charset=Shift_JIS",
    )
    assert [(form.method, form.action, form.enctype, form.encoding) for form in found] == [
        ("GET", URL, "application/x-www-form-urlencoded", "shift_jis"),
        ("POST", "https://example.com/b/save", "text/plain", "utf-8"),
    ]
