"""Debian's Roundcube, with an IMAP server and a receiver for the mail that it sends, both on loopback."""

import email
import email.policy
import imaplib
from contextlib import contextmanager

from aiosmtpd.controller import Controller

from tests.support.apps.app import PASSWORD, USERS, App, query, scratch
from tests.support.programs import free_port, need

ROOT = "/var/lib/roundcube"
SUBJECTS = [f"Station {number} plan" for number in range(1, 4)]
SETTINGS = """<?php
$config['db_dsnw'] = 'sqlite:///{folder}/mail.db';
$config['imap_host'] = '127.0.0.1:{imap_port}';
$config['imap_auth_type'] = 'IMAP';
$config['smtp_host'] = '127.0.0.1:{smtp_port}';
$config['smtp_user'] = '';
$config['mail_domain'] = 'ship.test';
$config['des_key'] = 'twenty-four-byte-testkey';
$config['temp_dir'] = $config['log_dir'] = '{folder}';
$config['create_default_folders'] = true;
$config['enable_spellcheck'] = false;
$config['plugins'] = [];
"""


class Roundcube(App):
    name = "roundcube"
    sign_in_path = "/?_task=login"
    user_field, password_field = "_user", "_pass"
    sent: list
    """The mail that it has sent."""

    @property
    def environment(self):
        return super().environment | {"ROUNDCUBE_CONFIG_DIR": str(self.folder)}

    async def handle_DATA(self, server, session, envelope):
        self.sent.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 Taken"

    def expire_sign_ins(self):
        query(self.folder / "mail.db", "DELETE FROM session")


@contextmanager
def roundcube(folder):
    need(f"{ROOT}/index.php", "roundcube-core roundcube-sqlite3")
    app, imap = Roundcube(scratch(folder), free_port()), App(scratch(folder / "imap"), free_port())
    app.sent = []
    receiver = Controller(app, hostname="127.0.0.1", port=free_port())
    ports = {"imap_port": imap.port, "smtp_port": receiver.port}
    (app.folder / "config.inc.php").write_text(SETTINGS.format(folder=app.folder, **ports))
    (app.folder / "defaults.inc.php").symlink_to(f"{ROOT}/config/defaults.inc.php")
    options = f"--host 127.0.0.1 --port {imap.port} --no-tls --no-service managesieve dict"
    account = "--demo-user", USERS[0], "--demo-password", PASSWORD
    with imap.serving(need("pymap", "pymap (from pip)"), *options.split(), *account), app.serving_php(ROOT):
        with imaplib.IMAP4("127.0.0.1", imap.port) as mailbox:
            mailbox.login(USERS[0], PASSWORD)
            for number, subject in enumerate(SUBJECTS, 1):
                fields = f"From: bob@shore.test\r\nSubject: {subject}\r\nMessage-ID: <{number}@shore.test>"
                mailbox.append("INBOX", None, None, f"{fields}\r\n\r\nCast to {number}00 m.\r\n".encode())
        receiver.start()
        try:
            yield app
        finally:
            receiver.stop()
