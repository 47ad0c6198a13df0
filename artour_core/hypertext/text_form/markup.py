"""Writes HTML in few bytes."""

import re
from collections.abc import Mapping

_NEEDS_QUOTES = re.compile(r"""[\s"'<>`=]""")


def escaped(text: str) -> str:
    return text.replace("&", "&amp;").replace("<", "&lt;").replace("\r", "&#13;")


def start_tag(name: str, attributes: Mapping[str, str | None]) -> str:
    """An attribute whose value is None is left out."""
    written = (_attribute(key, value) for key, value in attributes.items() if value is not None)
    return f"<{' '.join([name, *written])}>"


def _attribute(name: str, value: str) -> str:
    if not value:
        return name
    text = re.sub(r"&(?=#|\w+(?![\w=]))", "&amp;", value).replace('"', "&quot;").replace("\r", "&#13;")
    return f'{name}="{text}"' if _NEEDS_QUOTES.search(value) else f"{name}={text}"
