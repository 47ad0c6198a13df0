"""Notices by mail, to real mail servers that want TLS and a password."""

from contextlib import contextmanager

import pytest
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from tests.support.origin import Authority
from tests.support.programs import free_port
from tests.support.watches import Page, Watch


class Mailbox:
    def __init__(self):
        self.port, self.log_ins, self.messages = free_port(), [], []

    def log_in(self, server, session, envelope, mechanism, given):
        self.log_ins.append((given.login, given.password))
        return AuthResult(success=True)

    async def handle_DATA(self, server, session, envelope):
        self.messages.append((bool(server.transport.get_extra_info("ssl_object")), envelope.content))
        return "250 OK"


@contextmanager
def serving(**tls):
    box = Mailbox()
    options = {"authenticator": box.log_in, "auth_require_tls": False, "ready_timeout": 60, **tls}
    server = Controller(box, "127.0.0.1", box.port, server_hostname="mail.test", **options)
    server.start()
    try:
        yield box
    finally:
        server.stop()


@pytest.fixture
def watch_with_mail(world, authority, plain_origin, monkeypatch):
    """Returns a watch whose page has just changed."""
    monkeypatch.setenv("SSL_CERT_FILE", str(authority.file))

    def start(scheme, box):
        ssi = world.ssi(watch_targets=["mailto:*"], smtp_url=f"{scheme}://mate:p%40ss@localhost:{box.port}")
        page = Page(plain_origin, "/", "<p>Calm")
        watch = Watch(world.csi(ssi), page.url, every="1h", notify=["link", "mailto:mate@ship.test"])
        page.body = "<p>Gale"
        watch.check()
        return watch

    return start


@pytest.mark.parametrize(("scheme", "option"), [("smtps", "ssl_context"), ("smtp", "tls_context")])
def test_a_notice_goes_encrypted_with_the_password(watch_with_mail, authority, scheme, option):
    with serving(**{option: authority.server_context()}) as box:
        watch_with_mail(scheme, box).until(lambda _: box.messages)
    [(is_encrypted, content)] = box.messages
    assert is_encrypted and b"+ Gale" in content and box.log_ins == [(b"mate", b"p@ss")]


@pytest.mark.parametrize("cause", ["certificate", "STARTTLS"])
def test_a_server_that_cannot_prove_itself_gets_no_password_and_the_user_is_told(
    watch_with_mail, tmp_path, cause
):
    tls = {"tls_context": Authority(tmp_path).server_context()} if cause == "certificate" else {}
    with serving(**tls) as box:
        watch_with_mail("smtp", box).until(lambda shown: cause in str([shown["problem"], shown["history"]]))
    assert not box.log_ins and not box.messages
