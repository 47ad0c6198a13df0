import itertools

import pytest

from tests.support.browser import chromium, new_tab

_numbers = itertools.count()


@pytest.fixture(scope="module")
def browser(module_pair, tmp_path_factory):
    with chromium(module_pair[0], tmp_path_factory.mktemp("browser")) as context:
        yield context


@pytest.fixture
def page(csi, browser):
    """A tab of a browser that the module shares. Every origin has a port of its own, so nothing carries over."""
    with new_tab(browser) as tab:
        yield tab


@pytest.fixture
def host():
    """A site that no other test has used."""
    return f"saved{next(_numbers)}.test"
