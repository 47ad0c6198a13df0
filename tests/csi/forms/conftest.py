import pytest

from tests.support.browser import chromium, new_tab
from tests.support.forms import Desk


@pytest.fixture
def desk(origin):
    return Desk(origin)


@pytest.fixture(scope="module")
def browser(module_pair, tmp_path_factory):
    with chromium(module_pair[0], tmp_path_factory.mktemp("browser")) as context:
        context.set_default_timeout(20_000)
        yield context


@pytest.fixture
def page(csi, browser):
    """A tab of a browser that the module's tests share."""
    with new_tab(browser) as tab:
        tab.agrees = True
        tab.on("dialog", lambda dialog: dialog.accept() if tab.agrees else dialog.dismiss())
        yield tab
        tab.agrees = True
