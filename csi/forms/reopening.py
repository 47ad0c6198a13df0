"""A form's own page with the user's values in it, to edit or to review."""

import secrets
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from artour_core.hypertext.forms.filling import Rewrite, fill
from artour_core.hypertext.forms.pages import URLENCODED, Form, parse_page
from artour_core.hypertext.forms.policies import admit_editor
from artour_core.hypertext.forms.revising import EXTRA, REMOVE_FILE, Layout, rebase, with_texts
from artour_core.hypertext.forms.submissions import Field, Submission
from artour_core.hypertext.splice import splice_into_body
from csi.forms.merging import Merge, merge_fields, merge_record
from csi.forms.stored import Copy, StoredForm
from csi.forms.thumbnails import thumbnail_url
from csi.rendering import render
from csi.settings import OWN_HOST
from csi.text_merging import CLASH_MARK
from wire_protocol.http import Headers

_POLICY = "content-security-policy"
_FORM_ID = "artour-form"
_THUMBNAILS = 20


@dataclass(frozen=True)
class Reopened:
    """`copy` is None where the page cannot be rebuilt, and the fields are simply listed."""

    stored: StoredForm
    copy: Copy | None

    @property
    def submission(self) -> Submission:
        stored = self.stored
        if not self.copy or self.copy is stored.original:
            return stored.editable.with_values({name: texts[0] for name, texts in self.merge.texts.items()})
        old = stored.original.found.form if stored.original else None
        return with_texts(rebase(stored.submission, old, self.copy.found.form), self.merge.texts)

    @cached_property
    def merge(self) -> Merge:
        original = self.stored.original
        if not self.copy or not original or self.copy is original:
            return merge_record(self.stored)
        return merge_fields(self.stored.submission, original.found.form, self.copy.found.form)

    def layout(self) -> Layout:
        submission = self.submission
        if not self.copy:
            return Layout(submission, None)
        rewrite, form = Rewrite(self.copy.page), self.copy.found.form
        fill(rewrite, form, submission.values)
        return Layout(submission, parse_page(*rewrite.result(), self.copy.page.url).forms[form.index])

    def _extras_of(self, layout: Layout) -> dict[str, list[Field]]:
        """The fields that the page has no control for. Those of one name stay together, since their order counts.

        Empty ones are left out of a page, and a field that an editor does not send keeps its value.
        """
        extras, labels = layout.extras, self.stored.labels
        filled = {each.name for each in extras if each.value}
        typed = {each.name for each in extras if each.value and not labels.is_technical(each)}
        others = [each for each in extras if each.name not in typed]
        return {
            "extras": [each for each in extras if each.name in typed],
            "technical": [each for each in others if each.name in filled or not self.copy],
        }

    def page(self, address: str, result: str | None, is_reopened: bool = False) -> tuple[bytes, Headers]:
        """An editor that saves to `address`. With a `result` to link to, even an empty one, it is read-only."""
        nonce, layout = secrets.token_urlsafe(), self.layout()
        values: dict[str, Any] = {"stored": self.stored, "layout": layout, "nonce": nonce, "result": result}
        values |= {"address": address, "extra": EXTRA, "remove_file": REMOVE_FILE, "form_id": _FORM_ID}
        values |= {
            "is_reopened": is_reopened,
            "thumbnails": list(map(thumbnail_url, layout.files[:_THUMBNAILS])),
            **self._extras_of(layout),
            "merge": self.merge,
            "clash_mark": CLASH_MARK.pattern.removeprefix("(?m)"),
        }
        # The browser enforces this, so nothing gets to the origin even if this process is restarted meanwhile.
        fence = f"form-action {address} http://{OWN_HOST}; connect-src {address}"
        if not self.copy:
            ours = f"script-src 'nonce-{nonce}'; style-src 'nonce-{nonce}'; img-src data:"
            policy = f"default-src 'none'; {ours}; {fence}"
            fields = [("Content-Type", "text/html; charset=utf-8"), ("Cache-Control", "no-store")]
            page = render("form_fields.html", is_fresh=False, **values)
            return page, Headers([*fields, (_POLICY, f"{policy}; frame-ancestors 'none'")])

        rewrite, form = Rewrite(self.copy.page), self.copy.found.form
        fill(rewrite, form, layout.submission.values)
        values["form_id"] = form.element.attr("id") or _FORM_ID
        rewrite.set(form.element, id=values["form_id"])
        if result is None:
            _aim_at(rewrite, self.copy, address)
        else:
            _freeze(rewrite, form, render("form_result_link.html", result=result).decode())
        for meta in self.copy.page.document.select("meta[http-equiv]"):
            if (pragma := (meta.attr("http-equiv") or "").lower()) == _POLICY:
                rewrite.set(meta, content=admit_editor(meta.attr("content") or "", nonce, address))
            elif pragma == "refresh":
                rewrite.set(meta, http_equiv=None)
        data, content_type = rewrite.result()
        panel = render("form_panel.html", is_fresh=self.copy is self.stored.fresh, **values).decode()
        policies = [admit_editor(each, nonce, address) for each in self.copy.saved.headers.get_all(_POLICY)]
        headers = Headers([("Content-Type", content_type), *((_POLICY, each) for each in [*policies, fence])])
        return splice_into_body(data, content_type, panel), headers


def with_own_fields(headers: Headers, own: Headers) -> Headers:
    """A saved page's header fields, with those of `Reopened.page` in the place of their namesakes."""
    return headers.without("content-type", "refresh", _POLICY, f"{_POLICY}-report-only").plus(*own)


def _aim_at(rewrite: Rewrite, copy: Copy, address: str) -> None:
    form = copy.found.form
    rewrite.set(form.element, action=address, method="post", target="_self", accept_charset="utf-8")
    # Either keeps any text, but only a form that had files may be given new ones.
    rewrite.set(
        form.element, enctype=form.enctype if copy.found.submission.kind == "multipart" else URLENCODED
    )
    for button in form.buttons:
        rewrite.set(button.element, formaction=None, formmethod=None, formenctype=None, formtarget=None)
        if form.target(button) != form.target(copy.found.button):
            # It would make a request to somewhere else, which is not a revision of this one.
            rewrite.set(button.element, disabled="")


def _freeze(rewrite: Rewrite, form: Form, link: str) -> None:
    buttons = form.buttons
    for control in form.controls:
        if control in buttons:
            rewrite.replace(control.element, link if control is buttons[0] else "")
        elif control.kind in ("text", "textarea", "email", "url", "tel", "search", "number"):
            rewrite.set(control.element, readonly="")
        else:
            rewrite.set(control.element, disabled="")
