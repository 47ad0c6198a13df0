"""Django's admin over inspection reports, whose form has every common kind of control."""

import sys
from contextlib import contextmanager

from tests.support.apps.app import PASSWORD, RECORDS, USERS, App, Stored, query, scratch
from tests.support.programs import free_port

FILES = {
    "settings.py": """
from pathlib import Path
HERE = Path(__file__).parent
SECRET_KEY = "only-for-tests"
ALLOWED_HOSTS = ["*"]
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
ROOT_URLCONF = "urls"
STATIC_URL = "/static/"
MEDIA_ROOT = HERE / "media"
DEFAULT_AUTO_FIELD = "django.db.models.AutoField"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
DATABASES = {"default": {
    "ENGINE": "django.db.backends.sqlite3",
    "NAME": HERE / "db.sqlite3",
    "OPTIONS": {"transaction_mode": "IMMEDIATE", "timeout": 20, "init_command": "PRAGMA synchronous=OFF"},
}}
INSTALLED_APPS = ["survey"] + [
    f"django.contrib.{app}" for app in "admin auth contenttypes sessions messages staticfiles".split()
]
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
]
TEMPLATES = [{
    "BACKEND": "django.template.backends.django.DjangoTemplates",
    "APP_DIRS": True,
    "OPTIONS": {"context_processors": [
        "django.template.context_processors.request",
        "django.contrib.auth.context_processors.auth",
        "django.contrib.messages.context_processors.messages",
    ]},
}]
""",
    "urls.py": """
from django.contrib import admin
from django.urls import path
urlpatterns = [path("admin/", admin.site.urls)]
""",
    "survey/__init__.py": "",
    "survey/models.py": """
from datetime import date
from django.db import models

class Hazard(models.Model):
    name = models.CharField(max_length=50)
    def __str__(self):
        return self.name

class Report(models.Model):
    site = models.CharField(max_length=100)
    notes = models.TextField(blank=True)
    result = models.CharField(max_length=8, default="pass", choices={"pass": "Pass", "fail": "Fail"})
    hazards = models.ManyToManyField(Hazard, blank=True)
    urgent = models.BooleanField(default=False)
    visited = models.DateField(default=date.today)
    photo = models.FileField(blank=True)
    def __str__(self):
        return self.site

class Finding(models.Model):
    report = models.ForeignKey(Report, on_delete=models.CASCADE)
    text = models.CharField(max_length=100)
""",
    "survey/admin.py": """
from django.contrib import admin
from survey.models import Finding, Hazard, Report

class Findings(admin.TabularInline):
    model = Finding
    extra = 1

admin.site.register(Hazard)
admin.site.register(Report, inlines=[Findings], search_fields=["site"])
""",
    "start.py": f"""
import sys
import django
from django.core.management import call_command
django.setup()
from django.contrib.auth.models import User
from survey.models import Hazard
call_command("migrate", run_syncdb=True, verbosity=0)
for name in {USERS!r}:
    User.objects.create_superuser(name, password={PASSWORD!r})
for name in ("asbestos", "damp", "wiring"):
    Hazard.objects.create(name=name)
call_command("runserver", sys.argv[1], use_reloader=False, insecure_serving=True)
""",
}


class DjangoAdmin(App):
    """A record is a report: its name is the `site` field and its text the `notes`."""

    name = "django"
    sign_in_path = "/admin/login/?next=/admin/"
    list_path = "/admin/survey/report/"
    add_path = "/admin/survey/report/add/"
    user_field, password_field = "username", "password"
    text_field, token_field, save_button = "notes", "csrfmiddlewaretoken", "_save"
    invalid_input = ("visited", "last Tuesday")

    @property
    def environment(self):
        return super().environment | {"DJANGO_SETTINGS_MODULE": "settings"}

    def sql(self, statement, *values):
        return query(self.folder / "db.sqlite3", statement, *values)

    def ids(self, name):
        return [row[0] for row in self.sql("SELECT id FROM survey_report WHERE site = ? ORDER BY id", name)]

    def edit_path(self, name):
        return f"{self.list_path}{self.ids(name)[0]}/change/"

    view_path = edit_path

    def stored(self, name):
        rows = self.sql(
            """SELECT notes, (SELECT username FROM django_admin_log log
                              JOIN auth_user ON auth_user.id = user_id
                              WHERE object_id = CAST(report.id AS TEXT) ORDER BY log.id DESC)
               FROM survey_report report WHERE site = ?""",
            name,
        )
        return Stored(rows[0][0].replace("\r\n", "\n"), rows[0][1]) if rows else None

    def photo(self, name):
        [(file_name,)] = self.sql("SELECT photo FROM survey_report WHERE site = ?", name)
        return (self.folder / "media" / file_name).read_bytes() if file_name else None

    def write(self, name, text):
        if not self.sql("UPDATE survey_report SET notes = ? WHERE site = ? RETURNING id", text, name):
            self.sql(
                """INSERT INTO survey_report (site, notes, result, urgent, visited, photo)
                   VALUES (?, ?, 'pass', 0, '2026-03-02', '')""",
                name,
                text,
            )
        self.sql(
            """INSERT INTO django_admin_log
                   (action_time, object_id, object_repr, action_flag, change_message, user_id)
               SELECT datetime(), ?, ?, 2, '', id FROM auth_user WHERE username = ?""",
            self.ids(name)[0],
            name,
            USERS[1],
        )

    def delete(self, name):
        self.sql("DELETE FROM survey_report WHERE site = ?", name)

    def expire_sign_ins(self):
        self.sql("DELETE FROM django_session")


@contextmanager
def django_admin(folder):
    app = DjangoAdmin(scratch(folder), free_port())
    (app.folder / "survey").mkdir()
    for path, source in FILES.items():
        (app.folder / path).write_text(source)
    with app.serving(sys.executable, "start.py", f"127.0.0.1:{app.port}"):
        for name, text in RECORDS.items():
            app.write(name, text)
        yield app
