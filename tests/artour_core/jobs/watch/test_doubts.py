import pytest

from artour_core.hypertext.outages import Reply
from artour_core.hypertext.text import Readable
from artour_core.jobs.watch.doubts import why_not_the_page
from artour_core.jobs.watch.spec import Spec, Terms

URL = "http://port.test/warnings"
GALE = Readable(
    "Wick", "Crane currently unavailable\nGale warning for Fair Isle. " + "Seas very rough. " * 30
)


def doubt(when, body, before=GALE, url=URL):
    return why_not_the_page(Spec(URL, Terms(when=[when])), before, Reply(url, "text/html", body.encode()))


@pytest.mark.parametrize(
    ("when", "body", "sign"),
    [
        ("goes gale warning", "<title>Wick</title>Down for maintenance", "Down for maintenance"),
        ("not contains gale", "<title>Huolto</title>Suljettu", "Suljettu"),
        ("goes gale warning", "<title>Wick</title>No warnings", ""),
        ("goes gale warning", "<title>Wick</title><p>Crane currently unavailable<p>Calm", ""),
        ("appears maintenance", "Down for maintenance", ""),
        ("changed", "Down for maintenance", ""),
        ("changed", "<title>Wick</title><div>Loading…</div><script src=app.js></script>", "scripts fill it"),
        ("modified", "<div>Loading…</div><script src=app.js></script>", ""),
        ("above 30", "<div>12 kn</div><script src=count.js></script>", ""),
    ],
)
def test_a_watch_doubts_what_stands_in_for_its_page_but_not_short_news(when, body, sign):
    found = doubt(when, body)
    assert sign in found and bool(found) == bool(sign)


def test_a_title_may_go_with_the_warning_that_it_gave():
    assert not doubt("goes gale", "<title>Calm</title>Calm", Readable("Gale", GALE.text))


def test_a_sign_in_form_is_not_watched_in_the_place_of_a_page():
    form = "<form><input name=u><input type=password name=p></form>"
    assert "signing in" in doubt("changed", form, url="http://port.test/portal")
