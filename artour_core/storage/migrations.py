"""Numbered SQL scripts that bring a database up to date."""

from importlib import resources
from importlib.resources.abc import Traversable
from typing import NamedTuple


class Schema(NamedTuple):
    """A folder of migrations, `NNN-name.sql`, that are applied in the order of their names."""

    name: str
    """Databases record each migration under this name, so it never changes, even if the folder moves."""
    package: str
    """The import path of the folder."""

    def migrations(self) -> dict[str, Traversable]:
        """The scripts in order, by the names under which a database records them."""
        files = sorted(resources.files(self.package).iterdir(), key=lambda file: file.name)
        return {f"{self.name}/{file.name}": file for file in files if file.name.endswith(".sql")}
