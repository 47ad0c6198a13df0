"""What every page uses: its forms' calls, the event stream, and the files of the frame."""

from collections.abc import AsyncIterator
from urllib.parse import parse_qsl

import msgspec
from starlette.exceptions import HTTPException
from starlette.responses import Response, StreamingResponse

from artour_core.hypertext.file_types import media_type_for_name
from csi.api.download import Download
from csi.edits import changes_in
from csi.pages.frame import Visit, attachment, route
from csi.rendering import TEMPLATES

_STATIC = {file.name: file for file in (TEMPLATES / "static").iterdir()}


async def act(visit: Visit) -> Response:
    name, form = visit.params["call"], visit.form
    texts = {key: list(map(str, form.getlist(key))) for key in form if not key.startswith("_")}
    if "_was" in form:
        changed = changes_in(form, lambda each: {key: each.getlist(key) for key in each})
        shown = dict(parse_qsl(str(form["_was"]), keep_blank_values=True))
        texts = {key: texts[key] for key in texts if key in changed or key not in shown or "." in key}
        # A call takes `a.b` as a member of `a`, and is told which members are meant.
        texts["only"] = [key.partition(".")[2] for key in changed if "." in key]
    result = await visit.call(name, **visit.api.arguments_from(name, texts))
    if isinstance(result, Download):
        return attachment(result)
    return visit.back(str(form.get("_done", "")).replace("{result}", str(result)))


async def events(visit: Visit) -> Response:
    async def lines() -> AsyncIterator[bytes]:
        yield b"retry: 1000\n\n"
        async for batch in visit.csi.events.batches():
            yield b"data: %b\n\n" % msgspec.json.encode(sorted({event["kind"] for event in batch}))

    return StreamingResponse(lines(), media_type="text/event-stream")


async def static(visit: Visit) -> Response:
    if not (file := _STATIC.get(visit.params["name"])):
        raise HTTPException(404)
    return Response(file.read_bytes(), media_type=media_type_for_name(file.name))


STATIC = route("/static/{name}", static)
ROUTES = [route("/do/{call}", act, "post"), route("/events", events), STATIC]
