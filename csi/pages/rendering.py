"""Turns templates into responses."""

from typing import Any

import jinja2

from csi.settings import OWN_HOST

_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader("templates", "."),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
)
_ENVIRONMENT.globals["home"] = f"http://{OWN_HOST}"


def render(template: str, **values: Any) -> bytes:
    return _ENVIRONMENT.get_template(template).render(values).encode()
