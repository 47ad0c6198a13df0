import pytest

from artour_core.jobs.watch.conditions import Facts, Judge


def reasons(before, now):
    return Judge(bytes.decode).reasons(
        ["appears gale warning"], False, Facts(before.encode()), Facts(now.encode())
    )


@pytest.mark.parametrize(
    "text",
    [
        "<b>Gale</b> warning",
        "Gale<br/>warning",
        "Gale&nbsp;warning",
        '"a": "Gale\\nwarning"',
        "**Gale** warning",
    ],
)
def test_words_are_found_through_the_markup_in_a_feed_or_in_json(text):
    assert reasons("Calm", text) == ["“gale warning” has appeared."]


@pytest.mark.parametrize(
    ("before", "now", "line"),
    [
        ("No gale warning", "Gale warning", "Gale warning"),
        ("Gale warning: Sole", "Gale warning: Wight\nGale warning: Sole", "Gale warning: Wight"),
        ("Gale warning, force 8", "Gale warning, force 10", "Gale warning, force 10"),
        ("Gale warning 09:00", "Gale warning 10:00\nGale warning 09:00", "Gale warning 10:00"),
        ("No gale\nwarning", "Sole: gale\nwarning", "Sole: gale"),
    ],
)
def test_words_that_were_there_appear_again_in_a_new_line(before, now, line):
    assert reasons(before, now) == [f"“gale warning” has appeared in a new line: “{line}”."]


@pytest.mark.parametrize(
    ("earlier", "later"),
    [
        ("09:59", "10:00"),
        ("11:59 PM on Sunday 31 January 2027", "12:09 AM on Monday 1 February 2027"),
        ("2027-01-31T23:59:01.250Z", "2027-02-01T00:09:02.125Z"),
        ("Sun, 31 Jan 2027 23:59:00 GMT", "Mon, 01 Feb 2027 00:09:00 GMT"),
        ("31 JAN 2359 UTC", "01 FEB 0009 UTC"),
        ("just now", "12 minutes ago"),
        ("59 mins ago", "an hour ago"),
        ("31.01.2027, 23.59 Uhr", "01.02.2027, 00.09 Uhr"),
        ("9h50", "10h00"),
        ("1801439940", "1801440540"),
        ("1月31日23時59分", "2月1日0時9分"),
    ],
)
def test_a_line_in_which_only_the_time_moves_is_not_new(earlier, later):
    assert not reasons(f"No gale warning ({earlier})\nSea 2 m", f"No gale warning ({later})\nSea 3 m")
