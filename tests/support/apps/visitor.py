"""A plain HTTP client that signs in and fills in forms as a browser without scripts would."""

import asyncio
import http.client
import io
import time
from contextlib import closing
from dataclasses import dataclass
from urllib.parse import urljoin

from msgspec.structs import replace

from artour_core.browsing.cookies import Jar
from artour_core.browsing.form_checks import check_for
from artour_core.hypertext.forms.pages import BUTTONS, parse_page
from artour_core.hypertext.forms.spans import Span
from artour_core.hypertext.forms.submissions import parse_submission
from ssi.forms.delivery import deliver
from wire_protocol.forms import FormCheck
from wire_protocol.http import REDIRECTS, Headers, Request, Response, body_of, origin_of, read_body, split_url

BOUNDARY = "----VisitorBoundary7MA4YWxk"


@dataclass
class Filled:
    url: str
    headers: Headers
    body: bytes
    check: FormCheck


class Visitor:
    def __init__(self, app):
        self.app = app
        self.jar = Jar()
        self.posts = 0

    async def fetch(self, request):
        body = request.body and await read_body(request.body, 1 << 28)
        self.posts += request.method == "POST"
        return await asyncio.to_thread(self._exchange, request, body)

    def _exchange(self, request, body):
        _, host, target = split_url(request.url)
        with closing(http.client.HTTPConnection("127.0.0.1", self.app.port, timeout=60)) as connection:
            connection.request(request.method, target, body, {"Host": host, **dict(request.headers)})
            reply = connection.getresponse()
            return Response(reply.status, Headers(reply.getheaders()), body_of(reply.read()))

    def cookies(self, url):
        return self.jar.header_for(url, time.time())

    async def visit(self, request):
        """The last URL, its media type and its body."""
        request.headers = request.headers.with_value("Cookie", self.cookies(request.url))
        response = await self.fetch(request)
        self.jar.take_set_cookies(request.url, response.headers.get_all("set-cookie"), time.time())
        if response.status in REDIRECTS:
            return await self.visit(Request("GET", urljoin(request.url, response.headers.get("location"))))
        return request.url, response.headers.get("content-type"), await read_body(response.body, 1 << 24)

    async def sign_in(self, user):
        self.jar = Jar()
        values = {self.app.user_field: user, self.app.password_field: self.app.password}
        filled = await self.fill(self.app.sign_in_path, values)
        await self.visit(Request("POST", filled.url, filled.headers, body_of(filled.body)))

    async def fill(self, path, values, files=None):
        """Fills in the form that has the first of `values`, and presses its first button."""
        url, page_type, source = await self.visit(Request("GET", self.app.url + path))
        form = next(
            each for each in parse_page(source, page_type, url).forms if next(iter(values)) in each.names
        )
        content_type, blank = form.enctype, b""
        if content_type == "multipart/form-data":
            content_type, blank = f"{content_type}; boundary={BOUNDARY}", f"--{BOUNDARY}--\r\n".encode()
        submission = parse_submission("POST", form.action, content_type, io.BytesIO(blank))
        fields = [
            submission.text_field(control.name, value)
            for control in form.controls
            if control.name
            and not control.disabled
            and (control.kind not in BUTTONS or control is form.buttons[0])
            for value in ([values[control.name]] if control.name in values else control.defaults)
        ]
        for name, content in (files or {}).items():
            fields.append(submission.file_field(name, f"{name}.bin", "", Span.of(content)))
        submission = submission.with_fields(fields)
        headers = Headers([("Content-Type", content_type), ("Origin", origin_of(url)), ("Referer", url)])
        check = check_for(
            parse_page(source, page_type, url), "POST", form.action, submission, self.cookies(url)
        )
        return Filled(form.action, headers, b"".join(submission.chunks()), check)

    async def deliver(self, filled, *waivers, send=None):
        """Sends it late, with the cookies of this moment."""
        request = Request("POST", filled.url, filled.headers.with_value("Cookie", self.cookies(filled.url)))
        check = filled.check and replace(filled.check, **dict.fromkeys(waivers, True))
        delivery = await deliver(request, io.BytesIO(filled.body), check, self.fetch, send or self.fetch)
        for url, line in delivery.set_cookies:
            self.jar.take_set_cookies(url, [line], time.time())
        return delivery
