"""Works out what a write is about, so that the queue can tell which writes bear on each other."""

import hashlib
import re
from collections.abc import Iterable
from urllib.parse import parse_qsl, urlsplit

from artour_core.browsing.calls import Call, is_id_step
from artour_core.browsing.form_checks import digest, visible_defaults
from artour_core.browsing.repeats import has_typed_text, likeness_of
from artour_core.browsing.tokens import is_id_name, is_token_name
from artour_core.hypertext.forms.filling import untouched_values
from artour_core.hypertext.forms.matching import Match
from artour_core.hypertext.forms.names import words_of
from artour_core.hypertext.forms.pages import Form, Page
from artour_core.hypertext.forms.submissions import Submission
from csi.queue.entries import Subject

_MAX_DIGESTS = 200
_NAME_CHARS = range(3, 81)
_TRIAL = re.compile(r"(^|_)(preview|diff|show_changes|validate|vorschau|aper[cç]u)(_|$)")
_WHOSE = re.compile(r"user|author|owner|account|session|client|site|org|tenant|team|project|workspace|form")
_NAMING = re.compile(r"(^|_)(name|title|slug|key|ids?|uuid)$")
_FILE_NAME = re.compile(r"(?i)file[_-]?name|content-disposition")
_FILE_TYPES = ("image/", "video/", "audio/", "application/octet-stream", "application/pdf")
_NEW = re.compile(
    r"(^|_)(new|add|insert|create|compose|reply|forward|copy|duplicate)(_|$)|(^|_)(new(?!s|est|er)|create(?!d))"
)
_EDIT = re.compile(r"(^|_)(edit|change|update|modify|settings|preferences|profile)(_|$)")


def subject_of(
    call: Call, found: Match | None, page_url: str, *, is_scripts: bool, with_content: bool
) -> Subject:
    """`with_content` asks for a digest of all that it holds, files included, which takes a pass over them."""
    form = found.form if found else None
    button = found.button if found else None
    hidden = [
        (name, value)
        for name, value in call.values
        if form and name in form.hidden and not is_token_name(name)
    ]
    record = [(name, value) for name, value in call.record if not form or name not in _visible_names(form)]
    ids = [
        f"{words_of(name)}={value}" for name, value in record if is_id_name(name) and not _WHOSE.search(name)
    ]
    paths = ["/".join(call.steps[: at + 1]) for at in range(len(call.steps))]
    own_paths = [path for path, step in zip(paths, call.steps, strict=True) if is_id_step(step)][-1:]
    own_paths += (
        paths[-1:] if call.method == "PUT" else [f"{paths[-1]}/{v}" for n, v in record if n == "id" and paths]
    )
    typed = _typed(call, form)
    verbs = [
        *call.steps[-1:],
        *(value for _, value in call.in_query),
        *((button.name, button.label) if button else ()),
    ]
    likeness = likeness_of(call) if is_scripts and not with_content else None
    return Subject(
        record=digest(call.address, *(f"{name}={value}" for name, value in record + call.selectors)),
        action=digest(
            *(f"{name}={value}" for name, value in hidden),
            *((button.name, *button.defaults) if button else ()),
        ),
        names=_digests([*own_paths, *ids, *typed]),
        mentions=_digests(
            [*paths, *ids, *call.steps, *(v for _, v in call.in_query + call.values if len(v) in _NAME_CHARS)]
        ),
        content=_content_of(call.submission) if with_content else _retry_digest(call) if is_scripts else b"",
        is_scripts=is_scripts,
        is_trial=any(_TRIAL.search(words_of(each)) for each in verbs),
        is_edit=bool(found and not is_scripts and _edits_record(found, call, page_url)),
        outline=likeness.outline if likeness else b"",
        likeness=likeness.whole if likeness else b"",
    )


def is_named_new(url: str) -> bool:
    """Whether a page's address says that it is for making something."""
    return bool(_NEW.search(_words_in(url)))


def tie_of(upload: Call, page: Page) -> str:
    """The id that a script's upload shares with a form of its page that is still to be sent, if there is one."""
    carried = {*upload.steps, *(value for _, value in upload.in_query + upload.values)}
    for form in page.forms:
        texts = {
            each.name for each in form.controls if each.kind in ("textarea", "text", "email") and each.name
        }
        if form.method == "POST" and texts and texts.isdisjoint(upload.submission.values):
            own = [value for name, value in form.hidden.items() if not is_token_name(name)]
            for value in [*own, *urlsplit(form.action).path.split("/")]:
                if value in carried and (is_id_step(value) or len(value) >= 16):
                    return value
    return ""


def is_upload(call: Call) -> bool:
    """Whether a script posts a file, in a field or as the whole body."""
    if call.submission.kind != "opaque":
        return any(field.filename for field in call.submission.fields)
    is_named = any(_FILE_NAME.search(name) for name, _ in [*call.in_query, *call.headers])
    return call.method == "POST" and (is_named or call.headers.media_type.startswith(_FILE_TYPES))


def awaits_text(upload: Call, page: Page) -> bool:
    """Whether its page has a form for a text that is still to be sent, to which the file may be an attachment."""
    return any(
        each.kind == "textarea" and each.name not in upload.submission.values
        for form in page.forms
        if form.method == "POST"
        for each in form.controls
    )


def _typed(call: Call, form: Form | None) -> list[str]:
    """The short values by which a later write might name what this one makes."""
    if form:
        before = untouched_values(form)
        texts = {each.name for each in form.controls if each.kind in ("text", "email", "number")}
        values = [
            (name, value) for name, value in call.values if name in texts and [value] != before.get(name)
        ]
    else:
        values = [(n, v) for n, v in call.values if _NAMING.search(words_of(n)) and not _WHOSE.search(n)]
    return [value for _, value in values if len(value) in _NAME_CHARS]


def _edits_record(found: Match, call: Call, page_url: str) -> bool:
    """Whether the form changes what its page showed, as opposed to making something new each time.

    In doubt it does not, since an edit's page reopens as its entry, and a second record would replace the first.
    """
    if is_named_new(page_url) or found.form.method != "POST":
        return False
    texts = {each.name for each in found.form.controls if each.kind in ("textarea", "text")}
    shown = {
        n: v for n, v in visible_defaults(found.form).items() if n in texts and re.search(r"[^\W\d]", v[0])
    }
    sent = found.submission.values
    is_changed = any(list(values) != sent[name] for name, values in shown.items() if name in sent)
    if call.method in ("PUT", "PATCH"):
        return True
    # A blank form may offer a text, and may be called "edit" too. A record's page has its id or its values.
    address = urlsplit(page_url)
    query = parse_qsl(address.query)
    ids = [*address.path.split("/"), *(value for name, value in query if is_id_name(name) or value.isdigit())]
    has_id = any(map(is_id_step, ids))
    if _EDIT.search(_words_in(page_url)):
        # A wiki's page that is still to be written has only a name, and an action.
        return has_id or bool(shown) or any(value == "edit" for _, value in query)
    return has_id and (is_changed or (bool(shown) and call.submission.url == page_url))


def _words_in(url: str) -> str:
    return words_of(" ".join(urlsplit(url)[2:4]))


def _visible_names(form: Form) -> set[str]:
    return {each.name for each in form.controls if each.visible}


def _digests(texts: Iterable[str]) -> bytes:
    return b"".join(map(digest, list(dict.fromkeys(texts))[:_MAX_DIGESTS]))


def _retry_digest(call: Call) -> bytes:
    """By this a script's write is known when it is tried again. A save needs none, as it may be done twice."""
    has_file = any(field.filename is not None for field in call.submission.fields)
    return call.fingerprint.encode() if not has_file and not call.is_save and has_typed_text(call) else b""


def _content_of(submission: Submission) -> bytes:
    """Leaves out the multipart boundary, which differs from one submission to the next."""
    whole = hashlib.sha256()
    for head, content in [
        (b"", submission.opening),
        *((field.head, field.content) for field in submission.fields),
    ]:
        whole.update(head)
        for chunk in content.chunks():
            whole.update(chunk)
    return whole.digest()[:16]
