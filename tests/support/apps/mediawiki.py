"""Debian's MediaWiki on SQLite. As it does by default, it lets anybody edit."""

import json
from contextlib import contextmanager

from tests.support.apps.app import PASSWORD, RECORDS, USERS, App, Stored, next_second, query, scratch
from tests.support.programs import free_port, need

ROOT = "/usr/share/mediawiki"
SETTINGS = """
$wgServer = WebRequest::detectServer();
$wgAssumeProxiesUseDefaultProtocolPorts = false;
$wgCacheDirectory = __DIR__ . '/cache';
$wgUploadDirectory = __DIR__ . '/uploads';
$wgEnableUploads = true;
$wgPingback = false;
$wgEnableEmail = false;
$wgJobRunRate = 0;
$wgRateLimits = [];
$wgPasswordAttemptThrottle = [];
$wgMainCacheType = CACHE_NONE;
$wgSessionCacheType = CACHE_DB;
wfLoadExtension('WikiEditor', "$IP/extensions-core/WikiEditor/extension.json");
"""
# One process for all the records, because each start of MediaWiki is slow.
WRITE = """<?php
require '%s/maintenance/Maintenance.php';
class Write extends Maintenance {
    public function execute() {
        [$author, $records] = json_decode(stream_get_contents(STDIN), true);
        $pages = MediaWiki\\MediaWikiServices::getInstance()->getWikiPageFactory();
        foreach ($records as $name => $text) {
            $page = $pages->newFromTitle(Title::newFromText($name));
            $page->doUserEditContent(new WikitextContent($text), User::newFromName($author), '');
        }
    }
}
$maintClass = Write::class;
require RUN_MAINTENANCE_IF_MAIN;
"""


class MediaWiki(App):
    name = "mediawiki"
    sign_in_path = "/index.php?title=Special:UserLogin"
    user_field, password_field = "wpName", "wpPassword"
    text_field, token_field, save_button = "wpTextbox1", "wpEditToken", "wpSave"
    invalid_input = ("wpTextbox1", "#REDIRECT [[{name}]]")

    @property
    def environment(self):
        return super().environment | {"MW_CONFIG_FILE": str(self.folder / "LocalSettings.php")}

    def maintain(self, script, *arguments, stdin=""):
        return self.run("php", f"{ROOT}/maintenance/{script}.php", *arguments, stdin=stdin)

    def view_path(self, name):
        return f"/index.php?title={name.capitalize()}"

    def edit_path(self, name):
        return f"{self.view_path(name)}&action=edit"

    def stored(self, name):
        rows = query(
            self.folder / "data/wiki.sqlite",
            """SELECT CAST(old_text AS TEXT), lower(actor_name) FROM page
               JOIN revision ON rev_id = page_latest JOIN actor ON actor_id = rev_actor
               JOIN slots ON slot_revision_id = rev_id JOIN content ON content_id = slot_content_id
               JOIN text ON old_id = CAST(substr(content_address, 4) AS INTEGER)
               WHERE page_namespace = 0 AND CAST(page_title AS TEXT) = ?""",
            name.capitalize(),
        )
        return Stored(rows[0][0], rows[0][1] if rows[0][1] in USERS else None) if rows else None

    def write_all(self, records):
        self.run("php", "write.php", stdin=json.dumps([USERS[1], records]))

    def write(self, name, text):
        if self.stored(name):
            next_second()
        self.write_all({name: text})

    def delete(self, name):
        next_second()
        self.maintain("deleteBatch", "-u", USERS[1], stdin=name)

    def expire_sign_ins(self):
        query(
            self.folder / "data/wikicache.sqlite", "DELETE FROM objectcache WHERE keyname LIKE '%MWSession%'"
        )


@contextmanager
def mediawiki(folder):
    need("php", "php-cli")
    need(f"{ROOT}/index.php", "mediawiki")
    app = MediaWiki(scratch(folder), free_port())
    app.maintain(
        "install",
        *("--dbtype=sqlite", "--dbname=wiki", f"--dbpath={app.folder}/data", f"--confpath={app.folder}"),
        *(f"--server={app.url}", "--scriptpath", "", f"--pass={PASSWORD}", "Survey wiki", USERS[0]),
    )
    with (app.folder / "LocalSettings.php").open("a") as settings:
        settings.write(SETTINGS)
    app.maintain("createAndPromote", "--sysop", USERS[1], PASSWORD)
    (app.folder / "write.php").write_text(WRITE % ROOT)
    app.write_all(RECORDS)
    with app.serving_php(ROOT):
        yield app
