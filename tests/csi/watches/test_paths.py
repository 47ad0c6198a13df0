import pytest

from artour import Client


@pytest.mark.parametrize(
    ("typed", "url"),
    [
        ("/srv/to do/", "file:///srv/to%20do"),
        ("file:///srv/to%20do", "file:///srv/to%20do"),
        ("C:\\Users\\Zoë\\to do.txt", "file:///C:/Users/Zo%C3%AB/to%20do.txt"),
        ("file:///C:/Users/to%20do.txt", "file:///C:/Users/to%20do.txt"),
        ("\\\\bridge\\charts\\new", "file:////bridge/charts/new"),
    ],
)
def test_a_path_means_the_same_whatever_system_it_is_typed_on(tmp_path, typed, url):
    assert Client(tmp_path).watch.add(url=typed)["url"] == url
