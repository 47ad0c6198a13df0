"""Label Studio with two reports to label. It is drawn by scripts, has a service worker, and reports to nobody."""

import json
import urllib.request
from contextlib import contextmanager

from django.contrib.auth.hashers import PBKDF2PasswordHasher

from tests.support.apps.app import PASSWORD, USERS, App, query, scratch
from tests.support.programs import free_port, need

REPORTS = ["Swell from the west", "Flat as a mirror"]
TOKEN = "only-for-these-tests"
LAYOUT = """<View><Text name="report" value="$report"/>
<Choices name="sea" toName="report"><Choice value="Rough"/><Choice value="Calm"/></Choices></View>"""


class LabelStudio(App):
    name = "label-studio"
    sign_in_path = "/user/login/"
    user_field, password_field = "email", "password"
    users = tuple(f"{name}@ship.test" for name in USERS)
    start_timeout_s = 240
    address: str

    @property
    def environment(self):
        quiet = dict.fromkeys(("COLLECT_ANALYTICS", "LATEST_VERSION_CHECK"), "false")
        quiet |= dict.fromkeys(("SENTRY_DSN", "FRONTEND_SENTRY_DSN"), "")
        own = {"HOME": str(self.folder), "CSRF_TRUSTED_ORIGINS": self.address}
        return super().environment | quiet | own

    def call(self, path, value=None):
        fields = {"Content-Type": "application/json", "Authorization": f"Token {TOKEN}"}
        body = value and json.dumps(value).encode()
        opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with opener.open(urllib.request.Request(f"{self.url}/api/{path}", body, fields)) as reply:
            return json.load(reply)

    def labels(self):
        """The choices that have been submitted for each report."""
        return [
            [each["result"][0]["value"]["choices"] for each in self.call(f"tasks/{number}/annotations/")]
            for number, _ in enumerate(REPORTS, 1)
        ]

    def expire_sign_ins(self):
        """Its sessions are signed cookies, which hold only while the password's hash is the same."""
        hasher = PBKDF2PasswordHasher()
        hashed = hasher.encode(PASSWORD, hasher.salt())
        query(self.folder / "label_studio.sqlite3", "UPDATE htx_user SET password = ?", hashed)


@contextmanager
def label_studio(folder, address):
    """It has to be told the address at which browsers find it."""
    app = LabelStudio(scratch(folder), free_port())
    app.address = address
    options = f"start --no-browser --internal-host 127.0.0.1 --port {app.port} --enable-legacy-api-token"
    account = "--username", app.users[0], "--password", PASSWORD, "--user-token", TOKEN
    program = need("label-studio", "label-studio (from pip)")
    with app.serving(program, *options.split(), *account, "--data-dir", app.folder):
        app.call("projects/", {"title": "Sea states", "label_config": LAYOUT})
        app.call("projects/1/import", [{"report": each} for each in REPORTS])
        yield app
