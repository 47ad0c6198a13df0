import pytest
from playwright.sync_api import sync_playwright

from tests.support.programs import need


@pytest.fixture(scope="module")
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=need("chromium", "chromium"))


@pytest.fixture
def load(chromium):
    """Opens a URL in a browser whose every request `serve` answers. Gives the tab and the URLs requested."""
    contexts = []

    def load(url, serve, pixel_ratio=1):
        contexts.append(chromium.new_context(device_scale_factor=pixel_ratio))
        tab = contexts[-1].new_page()
        requested = set()

        def answer(route):
            requested.add(route.request.url.partition("#")[0])
            body, content_type = serve(route.request.url)
            route.fulfill(body=body, headers={"Content-Type": content_type})

        tab.route("**/*", answer)
        tab.goto(url)
        # Styles load their files when the page is laid out, and fonts fall back one after another.
        tab.evaluate("document.documentElement.offsetHeight, document.fonts.ready.then(() => 0)")
        return tab, requested

    yield load
    for context in contexts:
        context.close()
