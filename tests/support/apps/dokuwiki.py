"""Debian's DokuWiki, where anybody may read and users may edit."""

import os
import time
from contextlib import contextmanager

from tests.support.apps.app import PASSWORD, RECORDS, USERS, App, Stored, scratch
from tests.support.programs import free_port, need

ROOT = "/usr/share/dokuwiki"
DATA_FOLDERS = "attic cache index locks log media media_attic media_meta meta pages tmp"
SETTINGS = """<?php
$conf['savedir'] = dirname(__DIR__) . '/data';
$conf['title'] = 'Survey wiki';
$conf['useacl'] = 1;
$conf['superuser'] = '@admin';
$conf['updatecheck'] = 0;
$conf['dnslookups'] = 0;
"""


class DokuWiki(App):
    name = "dokuwiki"
    sign_in_path = "/doku.php?id=start&do=login"
    user_field, password_field = "u", "p"
    text_field, token_field, save_button = "wikitext", "sectok", "do[save]"

    def view_path(self, name):
        return f"/doku.php?id={name}"

    def edit_path(self, name):
        return f"{self.view_path(name)}&do=edit"

    def stored(self, name):
        if not self._page(name).exists():
            return None
        changes = self._changes(name)
        author = changes.read_text().splitlines()[-1].split("\t")[4] if changes.exists() else USERS[1]
        return Stored(self._page(name).read_text(), author or None)

    def write(self, name, text):
        """Pages are plain files, and DokuWiki expects them to be changed from outside."""
        page = self._page(name)
        # It tells versions apart by their time in whole seconds.
        changed_at = page.stat().st_mtime + 1 if page.exists() else time.time() - 60
        page.write_text(text)
        os.utime(page, (changed_at, changed_at))
        self._changes(name).unlink(missing_ok=True)

    def delete(self, name):
        self._page(name).unlink()

    def expire_sign_ins(self):
        # The sign-in cookie alone would open a new session, unless the salt that sealed it changes.
        for path in [
            *(self.folder / "sessions").iterdir(),
            *(self.folder / "data/meta").glob("_htcookiesalt*"),
        ]:
            path.unlink()

    def expire_locks(self):
        """Opening the editor locks a page against other users for 15 minutes."""
        for lock in (self.folder / "data/locks").glob("*.lock"):
            lock.unlink()

    def _page(self, name):
        return self.folder / f"data/pages/{name}.txt"

    def _changes(self, name):
        return self.folder / f"data/meta/{name}.changes"


@contextmanager
def dokuwiki(folder):
    need("php", "php-cli")
    need(f"{ROOT}/doku.php", "dokuwiki")
    app = DokuWiki(scratch(folder), free_port())
    for name in DATA_FOLDERS.split():
        (app.folder / "data" / name).mkdir(parents=True)
    conf = app.folder / "conf"
    conf.mkdir()
    (conf / "local.php").write_text(SETTINGS)
    (conf / "acl.auth.php").write_text("* @ALL 1\n* @user 16\n")
    digest = app.run("php", "-r", f"echo password_hash('{PASSWORD}', PASSWORD_BCRYPT, ['cost' => 4]);")
    (conf / "users.auth.php").write_text("".join(f"{u}:{digest}:{u}:{u}@example.test:user\n" for u in USERS))
    for name, text in (RECORDS | {"start": "[[alpha]], [[bravo]] and [[charlie]]"}).items():
        app.write(name, text)
    with app.serving_php(ROOT, "define('DOKU_CONF', __DIR__ . '/conf/');"):
        yield app
