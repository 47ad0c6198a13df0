"""Each limit from both sides. A probe says whether an amount was served in full, and checks the refusal if not."""

import gzip
import io
import pkgutil
from contextlib import suppress
from http.client import HTTPException

import pytest
from PIL import Image

from artour import UserError
from tests.limits.conftest import BYTES, TIMEOUT_S, ended, queued
from tests.support.origin import HTML
from tests.support.packages import packaged
from tests.support.pictures import CSS, PNG
from tests.support.processes import wait_until
from wire_protocol.messages import IMAGES_FIELD

pytestmark = pytest.mark.long

EDGES = []


def edge(name, slack=0):
    """The probe is tried this far below the limit and above it. With no slack, at it and one past."""

    def register(probe):
        limit = pkgutil.resolve_name(name)
        EDGES.append(pytest.param(probe, limit - slack, True, id=f"{probe.__name__} within"))
        EDGES.append(pytest.param(probe, limit + (slack or 1), False, id=f"{probe.__name__} past"))
        return probe

    return register


def fields_of(size):
    return {f"X-{n}": "x" * (size // 10) for n in range(10)}


def is_saved(csi, url):
    csi.call("link.set_mode", mode="offline")
    return csi.fetch(url).status == 200


def is_saved_with(csi, origin, page, embed_url):
    assert queued(csi, origin.serve("/", page))["state"] == "done"
    return is_saved(csi, embed_url)


def chain(origin, redirects):
    for left in range(1, redirects + 1):
        origin.serve(f"/{left}", b"", {"Location": f"/{left - 1}"}, 303)
    origin.serve("/0", "<h1>Here</h1>")
    return origin.url(f"/{redirects}")


def delivered(csi, origin, body, content_type="application/x-www-form-urlencoded"):
    """A queued form's values as they are shown. Whatever those are, it must arrive exact."""
    csi.call("link.set_mode", mode="async")
    csi.submit(origin.serve("/", b"thanks"), body, {"Content-Type": content_type})
    entry = ended(csi, csi.entries()[0]["id"])
    assert entry["state"] == "done" and [each.body == body for each in origin.requests("/", "POST")] == [True]
    return [field.get("value") for field in csi.call("forms.show", id=entry["id"])["fields"]]


def is_first_cookie_sent(csi, origin, lines):
    host = f"cookies{origin.port}.test"
    origin.serve("/set", b"", [("Set-Cookie", line) for line in lines])
    # http.client reads no more than a hundred fields.
    with suppress(HTTPException):
        csi.fetch(origin.url("/set", host))
    # Cookies count as a browser's once it has sent one of them back.
    csi.fetch(origin.url("/set.css", host), headers={"Cookie": lines[-1]})
    origin.serve("/", "Here")
    assert queued(csi, origin.url("/", host))["state"] == "done"
    return lines[0] in (origin.requests("/")[0].headers["Cookie"] or "").split("; ")


def is_reduced(csi, origin, image, padding=b""):
    image.save(file := io.BytesIO(), "PNG", compress_level=1)
    url = origin.serve("/a.png", body := file.getvalue() + padding, PNG)
    reply = csi.fetch(url, headers={"Accept": "image/webp", "Sec-Fetch-Dest": "image"})
    assert reply.status == 200 and (reply.body == body) != (IMAGES_FIELD in reply.headers)
    return reply.body != body


def answer_to(csi, text):
    return csi.call("recipe.wait", id=csi.call("recipe.run", text=text)["id"])


def is_taken(csi, refusal, call, **arguments):
    try:
        csi.call(call, **arguments)
    except UserError as error:
        assert refusal in str(error)
        return False
    return True


@edge("wire_protocol.http.MAX_HEAD_BYTES", slack=1000)
def request_head(csi, origin, size):
    reply = csi.fetch(origin.serve("/", b"in"), headers=fields_of(size))
    assert reply.body == b"in" or (reply.status == 431 and not origin.asked)
    return reply.status == 200


@edge("ssi.origins.exchange.MAX_REPLY_HEAD_BYTES", slack=1000)
def reply_head(csi, origin, size):
    reply = csi.fetch(origin.serve("/", b"in", fields_of(size)))
    assert reply.body == b"in" or (reply.status == 502 and "over the limit of 256 KiB" in reply.text)
    return reply.status == 200


@edge("artour_core.browsing.cookies.MAX_COOKIES")
def cookies(csi, origin, count):
    return is_first_cookie_sent(csi, origin, [f"c{n}=1" for n in range(count)])


@edge("artour_core.browsing.cookies.MAX_COOKIE_BYTES")
def cookie_size(csi, origin, size):
    return is_first_cookie_sent(csi, origin, [f"c={'x' * (size - 1)}", "last=1"])


@edge("artour_core.hypertext.forms.submissions.MAX_HEAD_BYTES", slack=100)
def part_head(csi, origin, size):
    body = b'--B\r\nContent-Disposition: form-data; name="%s"\r\n\r\n1\r\n--B--\r\n' % (b"n" * size)
    return delivered(csi, origin, body, "multipart/form-data; boundary=B") == ["1"]


@edge("artour_core.hypertext.forms.submissions.MAX_FIELDS")
def form_fields(csi, origin, count):
    return delivered(csi, origin, b"&".join([b"a=1"] * count)) == ["1"] * count


@edge("artour_core.hypertext.forms.submissions.MAX_TEXT_BYTES")
def form_text(csi, origin, size):
    return delivered(csi, origin, b"a=%s&b=1" % (b"x" * (size - 1)))[1] == "1"


@edge("ssi.errands.collector.MAX_EMBED_BYTES")
def embed_size(csi, origin, size):
    return is_saved_with(csi, origin, "<img src=/i>", origin.serve("/i", bytes(size), BYTES))


@edge("artour_core.jobs.crawler.MAX_DOCUMENT_BYTES")
def job_document(csi, origin, size):
    # With no length stated, it has to be counted.
    url = origin.serve("/big", iter([bytes(size)]), BYTES)
    page = packaged(csi, url, url, origin.serve("/", "Small"), budget_mb=99)["pages"][url]
    assert page["state"] == "ready" or "over the limit of 32 MiB" in page["problem"]
    return is_saved(csi, url)


@edge("artour_core.hypertext.embeds.page.MAX_READ_BYTES", slack=100)
def page_read(csi, origin, offset):
    page = f"<title>Long</title>{'x' * offset}<img src=/i>{'y' * 2**20}"
    is_whole = is_saved_with(csi, origin, page, origin.serve("/i", b"i", BYTES))
    assert csi.entries()[0]["title"] == "Long"
    return is_whole


@edge("artour_core.hypertext.embeds.page.MAX_READ_BYTES", slack=100)
def stylesheet_read(csi, origin, offset):
    origin.serve("/s", f"{' ' * offset}p{{background:url(/i)}}{' ' * 2**20}", CSS)
    return is_saved_with(csi, origin, "<link rel=stylesheet href=/s><p>", origin.serve("/i", b"i", BYTES))


@edge("artour_core.jobs.embeds.MAX_EMBEDS_PER_PAGE")
def embeds(csi, origin, count):
    page = "".join(f"<img src=/i?{n}>" for n in range(count))
    return is_saved_with(csi, origin, page, f"{origin.serve('/i', b'i', BYTES)}?{count - 1}")


@edge("ssi.push.pusher.MAX_PUSHES")
def pushes(csi, origin, count):
    url = origin.serve("/i", b"i", BYTES)
    csi.navigate(origin.serve("/", "".join(f"<img src=/i?{n}>" for n in range(count))))
    for n in range(count):
        assert csi.fetch(f"{url}?{n}", headers={"X-Asked": "1", "Referer": origin.url()}).body == b"i"
    assert len(origin.requests("/i")) == count
    return not any("X-Asked" in each.headers for each in origin.requests("/i"))


@edge("artour_core.browsing.redirects.MAX_REDIRECTS")
def queued_redirects(csi, origin, count):
    entry = queued(csi, chain(origin, count))
    assert entry["state"] == "done" or "redirected more than 20 times" in entry["note"]
    return entry["state"] == "done"


@edge("artour_core.browsing.redirects.MAX_REDIRECTS")
def redirects_after_a_form(csi, origin, count):
    csi.call("link.set_mode", mode="async")
    csi.submit(chain(origin, count), b"a=1")
    entry = ended(csi, csi.entries()[0]["id"])
    assert entry["has_result"] or "redirected more than 20 times" in entry["note"]
    assert len(origin.requests(f"/{count}")) == 1
    return entry["has_result"]


@edge("artour_core.browsing.redirects.MAX_REDIRECTS")
def recipe_redirects(csi, origin, count):
    answer = answer_to(csi, f'start = "{chain(origin, count)}"\nfields.name = "h1"')
    assert answer["rows"] or "redirected more than 20 times" in str(answer)
    return bool(answer["rows"])


@edge("artour_core.browsing.redirects.MAX_REDIRECTS")
def package_redirects(csi, origin, count):
    url = chain(origin, count)
    page = packaged(csi, url, url, origin.serve("/", "Small"))["pages"][url]
    assert page["state"] == "ready" or "redirects" in page["problem"]
    return page["state"] == "ready"


@edge("wire_protocol.messages.MAX_SPEC_BYTES", slack=20_000)
def job_description(csi, origin, size):
    url, before = origin.serve("/", "Small"), csi.call("package.all")
    urls = [f"{url}?{n}".ljust(1997, "x") for n in range(size // 2000)]
    rules = {"pages": 1, "scripts": "off"}
    if not is_taken(csi, "over the limit of 4 MiB", "package.add", name=url, urls=urls, rules=rules):
        assert csi.call("package.all") == before
        return False
    wait_until(lambda: csi.call("package.progress", name=url)["state"] == "done", "the package", TIMEOUT_S)
    return True


@edge("ssi.origins.content_codings.MAX_CODINGS")
def content_codings(csi, origin, count):
    body = b"tides"
    for _ in range(count):
        body = gzip.compress(body)
    codings = ", ".join(["gzip"] * count)
    reply = csi.fetch(origin.serve("/", body, {**HTML, "Content-Encoding": codings}))
    assert (reply.body, reply.headers["Content-Encoding"]) in ((b"tides", None), (body, codings))
    return reply.body == b"tides"


@edge("ssi.images.decoding.MAX_PIXELS", slack=5000)
def pixels(csi, origin, count):
    return is_reduced(csi, origin, Image.new("RGB", (5000, count // 5000), "teal"))


@edge("ssi.images.decoding.MAX_SIDE_PX")
def image_side(csi, origin, length_px):
    return is_reduced(csi, origin, Image.new("RGB", (length_px, 20), "teal"))


@edge("ssi.images.reducer.MAX_IMAGE_BYTES", slack=1000)
def image_file(csi, origin, size):
    return is_reduced(csi, origin, Image.new("RGB", (20, 20), "teal"), padding=bytes(size))


@edge("artour_core.hypertext.css.sheet._MAX_DEPTH")
def stylesheet_depth(csi, origin, depth):
    page = f"<style>{'@media screen{' * (depth - 1)}p{{background:url(/i)}}</style><p>"
    return is_saved_with(csi, origin, page, origin.serve("/i", b"i", BYTES))


@edge("artour_core.jobs.embeds._MAX_FRAME_DEPTH")
def frames(csi, origin, depth):
    for level in range(1, depth):
        origin.serve(f"/{level}", f"<iframe src=/{level + 1}></iframe>")
    origin.serve(f"/{depth}", "<img src=/i>")
    return is_saved_with(csi, origin, "<iframe src=/1></iframe>", origin.serve("/i", b"i", BYTES))


@edge("artour_core.hypertext.tree.xml._MAX_DEPTH")
def xml_depth(csi, origin, depth):
    url = origin.serve("/", f"{'<a>' * (depth - 1)}<b>deep</b>", {"Content-Type": "application/xml"})
    (row,) = answer_to(csi, f'start = "{url}"\nfields.all = "/*"\nfields.last = "b"')["rows"]
    assert row["cells"]["all"] == "deep"
    return row["cells"]["last"] == "deep"


@edge("artour_core.hypertext.tree.syntax._MAX_NESTING")
def tree_query_brackets(csi, origin, depth):
    text = f'start = "{origin.url()}"\nfields.a = "{"down p if (" * depth}b{")" * depth}"'
    return is_taken(csi, "nested more than 20 deep", "recipe.trial", text=text)


@edge("artour_core.jobs.query.syntax._MAX_NESTING")
def shipped_query_brackets(csi, origin, depth):
    text = f'SELECT {{"a"}} START {origin.url()} WHERE DOC_OF(START) {"(" * depth}L{")" * depth} DOC_OF("a");'
    return is_taken(csi, "nested more than 20 deep", "query.run", text=text)


@edge("artour_core.jobs.view.scope.MAX_PARTS")
def view_parts(csi, origin, count):
    scope = {"all": [{"under": [origin.url()]}] * (count - 1)}
    return is_taken(csi, "at most 200 parts", "search.remote", text="tides", scope=scope)


@pytest.mark.usefixtures("others_are_unharmed")
@pytest.mark.parametrize(("probe", "amount", "is_within"), EDGES)
def test_what_is_within_a_limit_is_served_and_what_is_past_it_is_not(
    csi, plain_origin, probe, amount, is_within
):
    assert probe(csi, plain_origin, amount) == is_within
