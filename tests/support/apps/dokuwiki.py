"""Debian's DokuWiki, where anybody may read and users may edit."""

from contextlib import contextmanager

from tests.support.apps.app import PASSWORD, RECORDS, USERS, App, Stored, next_second, scratch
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
USE_OUR_SETTINGS = "define('DOKU_CONF', __DIR__ . '/conf/');"
WRITE = f"""<?php {USE_OUR_SETTINGS}
define('NOSESSION', true);
require '{ROOT}/inc/init.php';
$_SERVER['REMOTE_USER'] = $argv[1];
$ID = $argv[2];
saveWikiText($ID, stream_get_contents(STDIN), '');
"""


class DokuWiki(App):
    name = "dokuwiki"
    sign_in_path = "/doku.php?id=start&do=login"
    user_field, password_field = "u", "p"
    text_field, token_field, save_button = "wikitext", "sectok", "do[save]"
    invalid_input = ("wikitext", "Buy cheap-pills")

    def view_path(self, name):
        return f"/doku.php?id={name}"

    def edit_path(self, name):
        return f"{self.view_path(name)}&do=edit"

    def stored(self, name):
        page = self.folder / f"data/pages/{name}.txt"
        if not page.exists():
            return None
        last_change = (self.folder / f"data/meta/{name}.changes").read_text().splitlines()[-1]
        return Stored(page.read_text(), last_change.split("\t")[4] or None)

    def write(self, name, text):
        if self.stored(name):
            next_second()
        self.run("php", "write.php", USERS[1], name, stdin=text)

    def delete(self, name):
        self.write(name, "")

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
    (conf / "wordblock.local.conf").write_text("cheap-pills\n")
    (conf / "acl.auth.php").write_text("* @ALL 1\n* @user 16\n")
    digest = app.run("php", "-r", f"echo password_hash('{PASSWORD}', PASSWORD_BCRYPT, ['cost' => 4]);")
    (conf / "users.auth.php").write_text("".join(f"{u}:{digest}:{u}:{u}@example.test:user\n" for u in USERS))
    (app.folder / "write.php").write_text(WRITE)
    for name, text in (RECORDS | {"start": "[[alpha]], [[bravo]] and [[charlie]]"}).items():
        app.write(name, text)
    with app.serving_php(ROOT, USE_OUR_SETTINGS):
        yield app
