"""Making packages in tests."""

import hashlib

from tests.support.origin import HTML
from tests.support.processes import wait_until


def finished(csi, name, state="done"):
    """The package, with its pages by URL, once it is in this state."""
    try:
        wait_until(lambda: csi.call("package.progress", name=name)["state"] == state)
    except AssertionError:
        raise AssertionError(f"wanted {state}, but it is {csi.call('package.progress', name=name)}") from None
    shown = csi.call("package.show", name=name)
    return shown | {"pages": {page["url"]: page for page in shown["pages"]}}


def packaged(csi, name, *urls, state="done", **rules):
    csi.call("package.add", name=name, urls=urls, rules={"scripts": "off", **rules})
    return finished(csi, name, state)


def refreshed(csi, name, state="done"):
    csi.call("package.refresh", name=name)
    return finished(csi, name, state)


def linking(*references):
    return "<title>Links</title>" + "".join(f'<a href="{each}">{each}</a>' for each in references)


def with_etag(body, headers=HTML):
    """A route that answers conditional requests."""
    etag = f'"{hashlib.sha256(body.encode()).hexdigest()[:12]}"'
    fields = {**headers, "ETag": etag, "Cache-Control": "no-cache"}
    return lambda asked: (304, fields, b"") if asked.headers["If-None-Match"] == etag else (200, fields, body)
