"""Redmine with one project of three issues. Rails draws its pages, and scripts send some of its forms."""

import shutil
from contextlib import contextmanager

from tests.support.apps.app import PASSWORD, RECORDS, USERS, App, query, scratch
from tests.support.programs import free_port, need

EMPTY_DATABASE = "/var/lib/dbconfig-common/sqlite3/redmine/instances/default/redmine_default"
SERVE = """
require "/usr/share/redmine/config/environment"
users = %w[{users}].map do |name|
  User.create!(login: name, firstname: name, lastname: "Aboard", mail: "#{{name}}@ship.test", password: "{password}")
end
project = Project.create!(name: "Ship", identifier: "ship", is_public: false)
users.each {{ |user| Member.create!(user: user, project: project, roles: [Role.givable.first]) }}
Setting.notified_events = []
%w[{subjects}].each do |subject|
  Issue.create!(project: project, tracker: Tracker.first, author: users.last, subject: subject, description: "Seen.")
end
Rack::Handler::WEBrick.run(Rails.application, Host: "127.0.0.1", Port: {port})
"""


class Redmine(App):
    name = "redmine"
    sign_in_path = "/login"
    user_field, password_field = "username", "password"
    start_timeout_s = 120

    @property
    def environment(self):
        own = {
            "DATABASE_URL": f"sqlite3:{self.folder}/redmine.db",
            "BUNDLE_GEMFILE": "/usr/share/redmine/Gemfile",
        }
        return super().environment | own | {"RAILS_ENV": "production", "RAILS_SERVE_STATIC_FILES": "1"}

    def rows(self, statement, *values):
        return query(self.folder / "redmine.db", statement, *values)

    def expire_sign_ins(self):
        self.rows("DELETE FROM tokens WHERE action = 'session'")


@contextmanager
def redmine(folder):
    app = Redmine(scratch(folder), free_port())
    shutil.copy(need(EMPTY_DATABASE, "redmine-sqlite"), app.folder / "redmine.db")
    script = SERVE.format(users=" ".join(USERS), password=PASSWORD, subjects=" ".join(RECORDS), port=app.port)
    with app.serving(need("ruby", "redmine"), "-rwebrick", "-C", "/usr/share/redmine", "-e", script):
        yield app
