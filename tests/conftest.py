from contextlib import closing

import pytest
from hypothesis import settings

from tests.support import windows_rules
from tests.support.browser import chromium
from tests.support.http2_origin import Http2Origin
from tests.support.origin import Authority, Origin
from tests.support.processes import World

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")
windows_rules.enforce_if_asked()


def pytest_collection_modifyitems(items):
    long_files = {item.path for item in items if item.get_closest_marker("long")}
    items.sort(key=lambda item: item.path not in long_files)


def pytest_make_parametrize_id(val, argname):
    """Bytes may hold a time stamp, and parallel workers must agree on each test's name."""
    return argname if isinstance(val, bytes) else None


@pytest.fixture(scope="session")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture
def origin(authority):
    """An https site."""
    with closing(Origin(authority)) as site:
        yield site


@pytest.fixture
def http2_origin(authority):
    with closing(Http2Origin(authority)) as site:
        yield site


@pytest.fixture
def plain_origin():
    with closing(Origin()) as site:
        yield site


@pytest.fixture(params=["origin", "plain_origin"])
def site(request):
    """An https site, and then a plain one."""
    return request.getfixturevalue(request.param)


@pytest.fixture
def world(tmp_path, authority):
    """Starts ends that are this test's own, to cut, kill or set up as it likes."""
    with closing(World(tmp_path, authority)) as made:
        yield made


@pytest.fixture(scope="module")
def module_pair(tmp_path_factory, authority):
    with closing(World(tmp_path_factory.mktemp("pair"), authority)) as made:
        yield made.pair()


@pytest.fixture
def csi(module_pair):
    """A paired CSI that a module's tests share, since starting one is slow. Its link is up and its queue empty."""
    shared = module_pair[0]
    shared.link.bytes_per_s = shared.link.cut_every_bytes = None
    shared.call("link.set_mode", mode="sync")
    shared.reconnect()
    yield shared
    shared.call("link.set_mode", mode="sync")
    shared.reconnect()
    shared.call("queue.delete", ids=None)


@pytest.fixture
def ssi(module_pair):
    return module_pair[1]


@pytest.fixture
def page(csi, tmp_path):
    with chromium(csi, tmp_path / "browser") as context:
        yield context.pages[0]
