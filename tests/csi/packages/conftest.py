import pytest


@pytest.fixture
def csi(csi):
    yield csi
    for package in csi.call("package.all"):
        csi.call("package.delete", name=package["name"])
