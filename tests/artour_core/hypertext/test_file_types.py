import mimetypes

from artour_core.hypertext.file_types import media_type_for_name


def test_the_machine_may_add_types_but_not_change_them(monkeypatch):
    mimetypes.guess_type("loads the machine's table")
    for ending, kind in {
        ".js": "text/plain",
        ".csv": "application/vnd.ms-excel",
        ".tides": "text/x-tides",
    }.items():
        monkeypatch.setitem(mimetypes.types_map, ending, kind)
    names = "live.js", "log.CSV", "today.tides", "today"
    assert list(map(media_type_for_name, names)) == ["text/javascript", "text/csv", "text/x-tides", ""]
