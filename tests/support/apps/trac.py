"""Trac with its wiki and no tickets. Its users sign in by HTTP's own scheme, and then have a cookie."""

import base64
import hashlib
from contextlib import contextmanager

from tests.support.apps.app import PASSWORD, USERS, App, query, scratch
from tests.support.programs import free_port, need


class Trac(App):
    name = "trac"
    sign_in_path = "/login"

    def rows(self, statement, *values):
        return query(self.folder / "ship" / "db" / "trac.db", statement, *values)


@contextmanager
def trac(folder):
    app = Trac(scratch(folder), free_port())
    app.run(need("trac-admin", "trac (from pip)"), "ship", "initenv", "Ship", "sqlite:db/trac.db")
    hashed = base64.b64encode(hashlib.sha1(PASSWORD.encode()).digest()).decode()
    (app.folder / "users").write_text("".join(f"{name}:{{SHA}}{hashed}\n" for name in USERS))
    options = (
        f"--single-env --hostname 127.0.0.1 --port {app.port} --protocol http --basic-auth *,users,ship ship"
    )
    with app.serving(need("tracd", "trac (from pip)"), *options.split()):
        yield app
