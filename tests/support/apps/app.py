"""What the applications have in common: named records of text, two users, and a server process."""

import os
import signal
import socket
import sqlite3
import subprocess
import time
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

from tests.support.programs import need

USERS = ("inspector", "colleague")
PASSWORD = "wet-boots-in-march-41"
RECORDS = {name: f"First visit to {name}.\n\nNothing to report." for name in ("alpha", "bravo", "charlie")}


class Stored(NamedTuple):
    text: str
    author: str | None
    """One of `USERS`, or None for somebody who was not signed in."""


@dataclass
class App:
    """Besides these, each application in `APPS` has:

    - `view_path(name)` and `edit_path(name)`: a record's page, and its form;
    - `stored(name)`: what is really stored, as `Stored`, or None;
    - `write(name, text)`: creates or changes a record as the colleague;
    - `delete(name)`: deletes it as the colleague;
    - `expire_sign_ins()`: ends every sign-in on the server's side.
    """

    folder: Path
    port: int

    name: ClassVar[str] = "A server"
    sign_in_path: ClassVar[str]
    # The names of controls: two in the sign-in form, then three in a record's form.
    user_field: ClassVar[str]
    password_field: ClassVar[str]
    text_field: ClassVar[str]
    token_field: ClassVar[str]
    save_button: ClassVar[str]
    invalid_input: ClassVar[tuple[str, str]]
    """A control, and a value that the application refuses in it. "{name}" stands for the record's name."""
    start_timeout_s: ClassVar = 30
    users: ClassVar = USERS
    password: ClassVar = PASSWORD

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}"

    @property
    def environment(self):
        return dict(os.environ)

    def run(self, *command, stdin=""):
        done = subprocess.run(
            command, input=stdin, env=self.environment, cwd=self.folder, capture_output=True, text=True
        )
        if done.returncode:
            raise RuntimeError(f"{command} failed:\n{done.stdout}{done.stderr}")
        return done.stdout

    @contextmanager
    def serving(self, *command):
        log = self.folder / "server.log"
        with log.open("wb") as output:
            # PHP's workers outlive their parent, so the server gets a process group of its own.
            server = subprocess.Popen(
                command,
                env=self.environment | {"PHP_CLI_SERVER_WORKERS": "4"},
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            deadline = time.monotonic() + self.start_timeout_s
            while not _listens(self.port):
                if server.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"{self.name} did not start:\n{log.read_text()}")
                time.sleep(0.03)
            yield self
        finally:
            if server.poll() is None:
                os.killpg(server.pid, signal.SIGKILL)
            server.wait()

    def serving_php(self, root, prelude=""):
        """`prelude` is PHP that runs before each script, where a web server would set things up."""
        (self.folder / "sessions").mkdir()
        (self.folder / "prelude.php").write_text(
            "<?php if (($_SERVER['HTTP_X_FORWARDED_PROTO'] ?? '') === 'https') $_SERVER['HTTPS'] = 'on';\n"
            + prelude
        )
        settings = {
            "auto_prepend_file": self.folder / "prelude.php",
            "session.save_path": self.folder / "sessions",
            "opcache.enable_cli": 1,
            "opcache.revalidate_freq": 0,
            "display_errors": 0,
            "upload_max_filesize": "256M",
            "post_max_size": "256M",
        }
        options = [f"-d{name}={value}" for name, value in settings.items()]
        return self.serving(need("php", "php-cli"), *options, "-S", f"127.0.0.1:{self.port}", "-t", root)


def query(database, statement, *values):
    with closing(sqlite3.connect(database, timeout=20)) as connection, connection:
        return connection.execute(statement, values).fetchall()


def next_second():
    """The wikis tell changes apart by their time in whole seconds."""
    time.sleep(1.02 - time.time() % 1)


def scratch(folder):
    folder = Path(folder).resolve()
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def _listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
