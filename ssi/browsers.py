"""Where an SSI's browsers run: on its own machine, or in a pool of renderers."""

from functools import partial

from artour_core.rendering.chromium import Chromium
from artour_core.rendering.pool import StartBrowser
from artour_core.rendering.remote import connect_to_renderer, shared_key_context
from artour_core.storage.database import StoreError
from ssi.settings import SsiSettings


def browser_starter(settings: SsiSettings) -> StartBrowser:
    if not settings.render_at:
        return Chromium.start
    try:
        tls = shared_key_context(settings.render_key, is_renderer=False)
    except ValueError as error:
        raise StoreError(str(error)) from None
    return partial(connect_to_renderer, settings.render_at, tls)
