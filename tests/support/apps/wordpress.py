"""Debian's WordPress on a MariaDB of its own. It makes no request to the outside, and sends no mail."""

import getpass
import json
import shutil
from contextlib import contextmanager

from tests.support.apps.app import PASSWORD, USERS, App, scratch
from tests.support.programs import free_port, need

ROOT = "/usr/share/wordpress"
SETTINGS = """<?php
define('DB_HOST', '127.0.0.1:%d');
foreach (['DB_NAME' => 'blog', 'DB_USER' => 'root', 'DB_PASSWORD' => '', 'DB_CHARSET' => 'utf8mb4'] as $k => $v)
    define($k, $v);
foreach (['WP_HOME', 'WP_SITEURL'] as $k) define($k, '%s');
foreach (['WP_HTTP_BLOCK_EXTERNAL', 'DISABLE_WP_CRON', 'AUTOMATIC_UPDATER_DISABLED'] as $k) define($k, true);
$table_prefix = 'wp_';
if (!defined('ABSPATH')) define('ABSPATH', __DIR__ . '/');
require_once ABSPATH . 'wp-settings.php';
"""
KEEP_TO_ITSELF = """<?php
add_filter('pre_http_request', fn () => new WP_Error('closed', 'This blog stays on loopback.'));
add_filter('pre_wp_mail', '__return_false');
add_filter('get_avatar', '__return_empty_string');
add_filter('comment_flood_filter', '__return_false', 99);
"""


class WordPress(App):
    name = "wordpress"
    sign_in_path = "/wp-login.php"
    user_field, password_field = "log", "pwd"

    def evaluate(self, expression, before=""):
        return json.loads(
            self.run("php", "-r", f"{before} require 'site/wp-load.php'; echo json_encode({expression});")
        )

    def posts(self):
        """The content of each post that is published or a draft, by its title."""
        found = self.evaluate("get_posts(['post_status' => ['publish', 'draft'], 'numberposts' => -1])")
        return {post["post_title"]: post["post_content"] for post in found}

    def comments(self):
        return [each["comment_content"] for each in self.evaluate("get_comments()")]

    def expire_sign_ins(self):
        self.evaluate("WP_Session_Tokens::destroy_all_for_all_users()")


@contextmanager
def wordpress(folder, address):
    """It has to be told the address at which browsers find it."""
    need(f"{ROOT}/index.php", "wordpress wordpress-theme-twentytwentythree php-mysql")
    app, database = WordPress(scratch(folder), free_port()), App(scratch(folder / "database"), free_port())
    (database.folder / "blog").mkdir()
    site = app.folder / "site"
    shutil.copytree(ROOT, site, ignore=shutil.ignore_patterns("wp-config.php", ".htaccess"))
    (site / "wp-config.php").write_text(SETTINGS % (database.port, address))
    (site / "wp-content/mu-plugins").mkdir()
    (site / "wp-content/mu-plugins/closed.php").write_text(KEEP_TO_ITSELF)
    options = (
        f"--no-defaults --skip-grant-tables --bind-address=127.0.0.1 --port={database.port} --socket=socket"
    )
    server = need("mariadbd", "mariadb-server-core"), *options.split(), f"--user={getpass.getuser()}"
    with database.serving(*server, f"--datadir={database.folder}"):
        install = f"wp_install('Cruise blog', '{USERS[0]}', 'a@ship.test', false, '', '{PASSWORD}')"
        upgrade = "(require 'site/wp-admin/includes/upgrade.php')"
        app.evaluate(f"{upgrade} && {install}", "define('WP_INSTALLING', true);")
        with app.serving_php(site):
            yield app
