import re

import pytest


@pytest.fixture
def profile(csi, request):
    """Switches the shared CSI to a new metered profile, which has spent nothing."""

    def use(**values):
        name = re.sub(r"\W", "-", request.node.name)[-40:]
        csi.call("profiles.set", name=name, values={"images": "original", **values})
        csi.call("profiles.use", name=name)

    yield use
    csi.call("profiles.use", name="unmetered")
