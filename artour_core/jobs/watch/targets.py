"""Notices by webhook and e-mail, to where the operator allows."""

import asyncio
from email.message import EmailMessage
from email.utils import formatdate
from fnmatch import fnmatchcase
from urllib.parse import unquote, urlsplit

import msgspec

from artour_core.hypertext.urls import Base
from artour_core.jobs.host import Host
from artour_core.jobs.watch.spec import Notice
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
                raise ValueError("The server cannot send e-mail until its operator sets smtp_url.")
            return target
    elif (url := Base(target).resolve(target)) and ".." not in unquote(urlsplit(url).path):
        for start in filter(None, (Base(each).resolve(each) for each in allowed)):
            if url == start or url.startswith((f"{start.rstrip('/')}/", f"{start}?")):
                return url
    raise ValueError(f"The server may not notify {target}. Its operator can add that to watch_targets.")


async def send_notices(host: Host, target: str, url: str, notices: list[Notice], old: str, new: str) -> str:
    """Why they could not be sent, or nothing."""
    added, removed = _only_in(new, old), _only_in(old, new)
    try:
        async with asyncio.timeout(_TIMEOUT_S):
            if (target := allowed_target(host, target)).startswith("mailto:"):
                lines = [url, "", *(each.text for each in notices), ""]
                lines += [f"- {line}" for line in removed] + [f"+ {line}" for line in added]
                await _mail(
                    host, target.removeprefix("mailto:"), f"{notices[-1].text} {url}", "\n".join(lines)
                )
            else:
                told = [msgspec.structs.asdict(each) for each in notices]
                text = " ".join([url, *(each.text for each in notices)])
                content = {"url": url, "text": text, "notices": told, "added": added, "removed": removed}
                await _post(host, target, msgspec.json.encode(content))
    except (ValueError, FetchError, OSError) as error:
        return f"A notice to {target} could not be sent: {str(error).rstrip('.') or 'there was no answer'}."
    return ""


def _only_in(text: str, other: str) -> list[str]:
    others = set(other.splitlines())
    return [line[:_MAX_LINE_CHARS] for line in text.splitlines() if line not in others][:_MAX_LINES]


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
