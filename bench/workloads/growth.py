"""How the cost of a document, a body or a crowd of streams grows from a large usual size to ten times that.

Each job runs in this process, and is timed by the processor. Ten times the cost is in proportion, and a hundred times
is quadratic. Memory is what Python allocates, so it leaves out the parser's own trees and pixels.
"""

import asyncio
import gc
import gzip
import io
import itertools
import random
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import replace
from datetime import date
from functools import cache, partial
from urllib.parse import urlencode

from PIL import Image

from artour_core.browsing.cookies import Jar, parse_set_cookie
from artour_core.browsing.form_checks import check_for
from artour_core.http_cache import rules
from artour_core.hypertext.doc_graph import doc_graph
from artour_core.hypertext.embeds import Kind
from artour_core.hypertext.embeds.page import Page
from artour_core.hypertext.forms.filling import Rewrite, fill, untouched_values
from artour_core.hypertext.forms.matching import match
from artour_core.hypertext.forms.pages import URLENCODED, parse_page
from artour_core.hypertext.forms.revising import Layout, revise
from artour_core.hypertext.forms.submissions import parse_submission
from artour_core.hypertext.splice import splice_into_body
from artour_core.hypertext.text import readable
from artour_core.hypertext.tree.source import Source
from artour_core.hypertext.tree.syntax import query_of
from artour_core.storage.bodies import read_file
from bench.link.profiles import LOCAL
from bench.rig import Rig
from bench.workload import Figure, Workload
from ssi.forms.changes import changed_fields, lasting
from ssi.images import reduce
from ssi.origins.content_codings import decoded
from wire_protocol.coding.coders import available
from wire_protocol.conversation import Conversation
from wire_protocol.forms import FormCheck
from wire_protocol.frames import FrameReader
from wire_protocol.header_reduction import MessageDecoder, MessageEncoder
from wire_protocol.http import Headers, Response
from wire_protocol.messages import Head, Message, Tunnel
from wire_protocol.pace import Pace
from wire_protocol.streams import Priority, Stream

URL, HTML = "https://site.test/", "text/html; charset=utf-8"
_RUNS = itertools.count()


def repeated(pattern: str, count: int) -> str:
    return "".join(pattern.replace("$", str(number)) for number in range(count))


def read_page(markup: str, sheet: str = "") -> None:
    body = f"<title>T</title>{markup}".encode()
    page = Page(body, HTML, URL)
    for number, embed in enumerate(page.embeds()):
        if embed.kind is Kind.STYLE:
            # Parsed sheets are cached by their text.
            page.embeds_of(embed, f"/*{next(_RUNS)}*/{sheet.replace('%', str(number))}".encode(), Headers())
    readable(body, HTML)
    doc_graph(URL, body, HTML)
    splice_into_body(body, HTML, "<p>")


def embeds(count: int) -> None:
    read_page(repeated("<p><a href=/$>Link $</a><img src=/$.png srcset='/$b.png 2x'>", count))


def nesting(depth: int) -> None:
    sheet = "div div{font-weight:bolder}b{background:url(b.png)}@font-face{font-family:F;src:url(f)}*{font-family:F}"
    read_page("<link rel=stylesheet href=s.css>" + repeated("<div><b>$</b><a href=/$>x</a>", depth), sheet)


def stylesheet(count: int) -> None:
    sheet = repeated(".c$ > a:hover,#i$ p{color:red;background:url($.png);font-family:F$}", count)
    read_page("<link rel=stylesheet href=s.css>" + repeated("<p class=c$><a>x</a>", 200), sheet)


def stylesheets(count: int) -> None:
    sheet = repeated(".c%-${background:url(%.png);font-family:F}", 40)
    read_page(repeated("<link rel=stylesheet href=$.css>", count) + repeated("<p class=c1-$>x", 200), sheet)


def headers(count: int) -> None:
    fields = [(f"X-{number}", "a value") for number in range(count)]
    cookies = [f"c{number}=value; Path=/" for number in range(count)]
    head = Headers([*fields, *(("Set-Cookie", line) for line in cookies), ("Vary", repeated("X-$, ", count))])
    MessageDecoder().decode(MessageEncoder().encode(Head(200, head.end_to_end()), "site")[0])
    rules.variant_of(head, rules.freshened(head, head))
    jar = Jar()
    for line in cookies:
        if cookie := parse_set_cookie(URL, line, 0):
            jar.put(cookie, 0)


def edit_form(pattern: str, count: int, opening: str = "") -> None:
    """From the page to a submission, its check, the editor and the revision."""
    body = f"<a href=/logout>Log out</a><form method=post>{opening}{repeated(pattern, count)}".encode()
    page = parse_page(body, HTML, URL)
    pairs = [(name, value) for name, values in untouched_values(page.forms[0]).items() for value in values]
    sent = parse_submission("POST", URL, URLENCODED, io.BytesIO(urlencode(pairs[::-1]).encode()))
    check, found = check_for(page, "POST", URL, sent, ""), match(page.forms, sent)
    assert check and found
    others = replace(found, submission=sent.with_values(dict.fromkeys(sent.values, "other")))
    lasting(changed_fields(others, FormCheck(""), date.today()), found.form, found.form)
    fill(rewrite := Rewrite(page), page.forms[0], sent.values)
    layout = Layout(sent, parse_page(*rewrite.result(), URL).forms[0])
    edit = urlencode([(name, f"{value}!") for name, value in pairs]).encode()
    b"".join(revise(layout, parse_submission("POST", URL, URLENCODED, io.BytesIO(edit))).chunks())


def multipart(count: int) -> None:
    parts = repeated('--B\r\nContent-Disposition: form-data; name="f$"\r\n\r\nvalue\r\n', count)
    body = io.BytesIO(f"{parts}--B--\r\n".encode())
    sent = parse_submission("POST", URL, "multipart/form-data; boundary=B", body)
    b"".join(sent.with_values(dict.fromkeys(sent.values, "new")).chunks())


def table_query(count: int) -> None:
    source = Source(URL, f"<table>{repeated('<tr><td>$<td><a href=/$>x</a>', count)}".encode(), HTML)
    for text in "tr td:nth-child(2) a", "down a >> up tr >> down td", "down tr >> across tr":
        query_of(text).texts(source)


def unpack(megabytes: int) -> None:
    coded = read_file(io.BytesIO(_gzipped_megabyte() * megabytes))
    response = Response(200, Headers([("Content-Encoding", "gzip")]), coded)

    async def count_bytes() -> int:
        body = decoded(Headers([("Accept-Encoding", "gzip")]), response).body
        return sum([len(chunk) async for chunk in body])

    assert asyncio.run(count_bytes()) == megabytes * 1_000_000


@cache
def _gzipped_megabyte() -> bytes:
    return gzip.compress(random.Random(0).randbytes(500_000).hex().encode())


def reduce_image(pixels: int) -> None:
    assert reduce(_photograph(pixels), "lean", "image/webp")


@cache
def _photograph(pixels: int) -> bytes:
    grain = Image.frombytes("RGB", (100, pixels // 10_000), random.Random(0).randbytes(3 * pixels // 100))
    grain.resize((1000, pixels // 1000)).save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()


def streams(count: int) -> None:
    """All are open at once, and each is answered with a few packets."""

    async def converse() -> None:
        def answer(stream: Stream, _: Message) -> None:
            answers.append(asyncio.create_task(stream.write(bytes(5000))))

        answers: list[asyncio.Task[None]] = []
        near, far = (
            Conversation(is_client=is_client, pace=Pace(available()), on_stream=answer)
            for is_client in (True, False)
        )
        for _ in range(count):
            near.open(Tunnel("site.test", 443), Priority.EMBED)
        for source, sink in (near, far), (far, near):
            reader = FrameReader()
            while packet := source.pull(1400):
                for frame in reader.feed(packet):
                    sink.take(frame)
            await asyncio.gather(*answers)
        assert len(answers) == count and near.received >= count

    asyncio.run(converse())


JOBS: dict[str, tuple[Callable[[int], None], int]] = {
    "images and links": (embeds, 150),
    "levels of nesting": (nesting, 40),
    "rules in a stylesheet": (stylesheet, 500),
    "stylesheets": (stylesheets, 10),
    "headers and cookies": (headers, 100),
    "form fields": (partial(edit_form, "<label for=i$>L</label><input id=i$ name=f$ value=$>"), 500),
    "checkboxes of one name": (
        partial(edit_form, "<label><input type=checkbox name=c value=$ checked>L</label>"),
        1000,
    ),
    "chosen options": (partial(edit_form, "<option selected>$", opening="<select name=s multiple>"), 1000),
    "rows with a button": (partial(edit_form, "<input type=hidden name=h$><button>Save</button>"), 200),
    "fields in an unclosed label": (partial(edit_form, "$<input name=f$ value=$>", opening="<label>"), 300),
    "rows that offer to sign out": (partial(edit_form, "<input name=f$><a href=/logout>End</a> $"), 200),
    "forms on a page": (
        partial(edit_form, "<input type=hidden name=id value=$></form><form method=post>"),
        200,
    ),
    "parts of a multipart form": (multipart, 500),
    "rows under a tree query": (table_query, 300),
    "megabytes unpacked": (unpack, 3),
    "pixels": (reduce_image, 600_000),
    "streams at once": (streams, 200),
}


def costs(job: Callable[[int], None], count: int) -> tuple[float, int]:
    times_s = []
    for _ in range(3):
        gc.collect()
        started_s = time.process_time()
        job(count)
        times_s.append(time.process_time() - started_s)
    tracemalloc.start()
    job(count)
    peak_bytes = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return min(times_s), peak_bytes


def run(rig: Rig) -> None:
    gc.freeze()
    for name, (job, count) in JOBS.items():
        (usual_s, usual_bytes), (large_s, large_bytes) = costs(job, count), costs(job, 10 * count)
        rig.measures[name] = large_s / usual_s
        rig.measures["memory"] = max(rig.measures.get("memory", 0), large_bytes / usual_bytes)


WORKLOAD = Workload(
    "growth",
    run,
    (
        *(
            Figure(
                name,
                f"Processor time for {10 * count:,} {name}, against {count:,}",
                "times",
                bar=15,
                baselines=(),
            )
            for name, (_, count) in JOBS.items()
        ),
        Figure(
            "memory", "Peak memory, in the one of these where it grows most", "times", bar=15, baselines=()
        ),
    ),
    links=(LOCAL,),
    contenders=("artour",),
    timed=True,
)
