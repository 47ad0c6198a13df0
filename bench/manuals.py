"""Real sites from Debian's packages: five manuals, each made by different tools."""

from dataclasses import dataclass
from pathlib import Path

from bench import origins


@dataclass(frozen=True)
class Manual:
    host: str
    package: str
    root: str
    pages: str  # In the order that they are read, with no ".html".

    @property
    def site(self) -> origins.Site:
        return origins.files(self.host, Path(self.root))

    @property
    def addresses(self) -> list[str]:
        return [f"{self.host}/{page}.html" for page in self.pages.split()]


PYTHON = Manual(
    "python.test",
    "python3.11-doc",
    "/usr/share/doc/python3.11/html",
    """tutorial/introduction tutorial/controlflow tutorial/datastructures tutorial/modules tutorial/errors
    library/json library/pathlib library/itertools library/csv howto/sorting""",
)
POSTGRESQL = Manual(
    "postgresql.test",
    "postgresql-doc-15",
    "/usr/share/doc/postgresql-doc-15/html",
    """queries-table-expressions queries-with sql-select sql-insert sql-update ddl-constraints
    indexes-types datatype-datetime functions-string transaction-iso""",
)
DJANGO = Manual(
    "django.test",
    "python-django-doc",
    "/usr/share/doc/python-django-doc/html",
    "intro/tutorial01 intro/tutorial02",
)
APACHE = Manual(
    "apache.test", "apache2-doc", "/usr/share/doc/apache2-doc/manual", "en/rewrite/intro en/rewrite/remapping"
)
SQLITE = Manual("sqlite.test", "sqlite3-doc", "/usr/share/doc/sqlite3", "queryplanner optoverview")
ALL = (PYTHON, POSTGRESQL, DJANGO, APACHE, SQLITE)


def needs(*manuals: Manual) -> dict[str, str]:
    return {f"{manual.root}/{manual.pages.split()[0]}.html": manual.package for manual in manuals}
