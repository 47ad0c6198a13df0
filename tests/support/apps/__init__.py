"""Real, unmodified web applications, each started on a free loopback port from a scratch folder.

They answer under any Host name, and as https when a front sets X-Forwarded-Proto. Each begins with the
records in `RECORDS`. Outside pytest, a missing program raises `pytest.skip.Exception`,
which names the package.
"""

from tests.support.apps.app import PASSWORD, RECORDS, USERS, App
from tests.support.apps.django_admin import django_admin
from tests.support.apps.dokuwiki import dokuwiki
from tests.support.apps.mediawiki import mediawiki

APPS = {"django": django_admin, "mediawiki": mediawiki, "dokuwiki": dokuwiki}

__all__ = ["APPS", "PASSWORD", "RECORDS", "USERS", "App", "django_admin", "dokuwiki", "mediawiki"]
