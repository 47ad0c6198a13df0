"""What a saved response is called, in a list and as a file."""

import asyncio
import re
from email.message import Message
from urllib.parse import unquote, urlsplit

from artour_core.http_cache.responses import Saved
from artour_core.hypertext.title import title_of
from artour_core.storage.bodies import Bodies

_NAME_BYTES = 200
# Windows takes these for devices, in any folder and with any ending.
_DEVICE = re.compile(r"(con|conin\$|conout\$|prn|aux|nul|(com|lpt)[0-9¹²³]) *(\.|$)", re.IGNORECASE)


def file_name_of(saved: Saved) -> str:
    disposition = Message()
    disposition["content-disposition"] = saved.headers.get("content-disposition")
    return disposition.get_filename() or unquote(urlsplit(saved.url).path.rpartition("/")[2])


def safe_file_name(name: str) -> str:
    """Cleans a name that a site may have chosen, so that it cannot leave a folder, hide, or disguise its ending."""
    last = re.split(r"[/\\]", name)[-1]
    plain = "".join(each if each.isprintable() and each not in '<>:"|?*' else "_" for each in last)
    short = plain.encode()[-_NAME_BYTES:].decode(errors="ignore").strip(". ") or "download"
    return f"_{short}" if _DEVICE.match(short) else short


async def title_for(bodies: Bodies, saved: Saved) -> str:
    if saved.headers.is_html and (data := await bodies.start_of(saved.name)):
        return await asyncio.to_thread(title_of, data, saved.headers.get("content-type"))
    return file_name_of(saved)[:300]
