"""Who keeps a URL's copies from eviction: the forms of the column `owner` in `url_pins`."""

PIN = "pin"
"""The user, who has pinned that page."""


def site_owner(site: str) -> str:
    """A site that is kept. With "*" it is a GLOB pattern for all of them."""
    return f"site {site}"


def package_owner(package_id: int | str, source: str = "*") -> str:
    """A package's pages from one source. With "*" for either, it is a GLOB pattern."""
    return f"package {package_id} {source}"


PINS_PACKAGE = "owner GLOB 'package ' || packages.id || ' *'"
"""The condition that joins a row of `url_pins` to its row of `packages`."""
