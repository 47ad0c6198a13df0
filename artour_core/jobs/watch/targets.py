"""Notices by webhook and e-mail, to where the operator allows."""

import asyncio
from email.message import EmailMessage
from email.utils import formatdate, make_msgid, parseaddr
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import unquote, urlsplit

import msgspec
from msgspec import Struct

from artour_core.hypertext.urls import Base
from artour_core.jobs.host import Host
from artour_core.jobs.watch.passed import Version, only_in
from artour_core.jobs.watch.spec import Notice, Spec
from wire_protocol.http import FetchError, Headers, Request, body_of, close_body

_TIMEOUT_S = 30
_MAX_LINES = 200
_MAX_LINE_CHARS = 1000


def allowed_target(host: Host, target: str) -> str:
    """As it is to be used. Raises ValueError."""
    allowed = host.settings.watch_targets
    if target.startswith("mailto:"):
        if any(fnmatchcase(target.lower(), each.lower()) for each in allowed if each.startswith("mailto:")):
            if not host.settings.smtp_url:
                raise ValueError("The server cannot send e-mail. Its operator can set smtp_url.")
            return target
    elif (url := Base(target).resolve(target)) and ".." not in unquote(urlsplit(url).path):
        for start in filter(None, (Base(each).resolve(each) for each in allowed)):
            if url == start or url.startswith((f"{start.rstrip('/')}/", f"{start}?")):
                return url
    raise ValueError(f"The server may not notify {target}. Its operator can add that to watch_targets.")


class Letter(Struct, omit_defaults=True):
    """What a webhook is given as JSON, and an e-mail as lines."""

    url: str
    text: str
    notices: list[dict[str, Any]]
    added: list[str]
    removed: list[str]
    passed: list[dict[str, Any]] = []
    content: str | None = None

    @classmethod
    def of(cls, spec: Spec, notices: list[Notice], old: str, new: str, passed: list[Version]) -> "Letter":
        holds, as_dict = spec.terms.holds or ["difference"], msgspec.structs.asdict
        has_difference = "difference" in holds
        return cls(
            spec.url,
            " ".join([spec.url, *(each.text for each in notices)]),
            list(map(as_dict, notices)),
            only_in(new, old, _MAX_LINES, _MAX_LINE_CHARS) if has_difference else [],
            only_in(old, new, _MAX_LINES, _MAX_LINE_CHARS) if has_difference else [],
            list(map(as_dict, passed)),
            new if "text" in holds else None,
        )

    @property
    def lines(self) -> list[str]:
        lines = [self.url, "", *(each["text"] for each in self.notices), ""]
        lines += [f"- {line}" for line in self.removed] + [f"+ {line}" for line in self.added]
        for each in self.passed:
            heading = f"{formatdate(each['at'], usegmt=True)}, it {'said' if each['said'] else 'lacked'}:"
            lines += ["", f"On {heading}", *(each["said"] or each["lacked"])]
        return lines if self.content is None else [*lines, "", self.content]


async def send_letter(host: Host, target: str, letter: Letter) -> str:
    """Why it could not be sent, or nothing."""
    try:
        async with asyncio.timeout(_TIMEOUT_S):
            if (target := allowed_target(host, target)).startswith("mailto:"):
                subject = f"{letter.notices[-1]['text']} {letter.url}"
                await _mail(host, target.removeprefix("mailto:"), subject, "\n".join(letter.lines))
            else:
                await _post(host, target, msgspec.json.encode(letter))
    except (ValueError, FetchError, OSError) as error:
        return f"A notice to {target} could not be sent: {str(error).rstrip('.') or 'there was no answer'}."
    return ""


async def _post(host: Host, url: str, body: bytes) -> None:
    headers = Headers([("Content-Type", "application/json"), ("Content-Length", str(len(body)))])
    response = await (await host.fetcher_from(url))(Request("POST", url, headers, body_of(body)))
    await close_body(response.body)
    if response.status >= 300:
        raise ValueError(f"it answered with status {response.status}")


async def _mail(host: Host, address: str, subject: str, text: str) -> None:
    import aiosmtplib

    message, server = EmailMessage(), urlsplit(host.settings.smtp_url)
    message["From"], message["To"], message["Date"] = host.settings.mail_from, address, formatdate()
    message["Subject"], message["Auto-Submitted"] = " ".join(subject.split())[:200], "auto-generated"
    message["Message-ID"] = make_msgid(domain=parseaddr(host.settings.mail_from)[1].rpartition("@")[2])
    message.set_content(text, cte="quoted-printable")
    try:
        await aiosmtplib.send(
            message,
            hostname=server.hostname,
            port=server.port,
            username=unquote(server.username) if server.username else None,
            password=unquote(server.password or ""),
            use_tls=server.scheme == "smtps",
            # A password never goes in the clear.
            start_tls=True if server.username and server.scheme == "smtp" else None,
        )
    except aiosmtplib.SMTPException as error:
        raise ValueError(str(error)) from None
