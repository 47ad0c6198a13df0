"""Tells when a watch has been given something else than its page, which must not be judged as the page.

A page that has merely grown short is news. So a notice is a change like any other, unless words that the watch looks
for would seem to have gone with it: a false all-clear is the worst that a watch can give.
"""

from artour_core.hypertext.filling import is_waiting_for_scripts
from artour_core.hypertext.outages import Reply, is_sent_to_sign_in, notice_since
from artour_core.hypertext.text import Readable
from artour_core.jobs.watch.spec import Spec

_WITH_WORDS = ("appears", "goes", "contains")
_SIGN_IN = "It leads to a form for signing in, and a watch is never signed in."
_SHELL = "Its scripts fill it in, and a watch does not run them. Watch the address of their data instead."


def why_not_the_page(spec: Spec, before: Readable, reply: Reply) -> str:
    """Empty if there is no doubt. `before` is the title and the watched text of the last good look."""
    terms = spec.terms
    if not any(each.name in ("changed", *_WITH_WORDS) or each.needs_figure for each in terms.conditions):
        return ""
    if is_sent_to_sign_in(spec.url, reply):
        return _SIGN_IN
    is_whole_page = terms.parts == "none" and not (terms.select or terms.xpath)
    if (
        is_whole_page
        and reply.is_html
        and b"<script" in reply.body
        and is_waiting_for_scripts(reply.document)
    ):
        return _SHELL
    phrases = [each.argument for each in terms.conditions if each.name in _WITH_WORDS]
    if not (had := [each for each in phrases if _has(before.text, each)]):
        return ""
    if any(_has(reply.whole.text, each) for each in phrases):
        return ""
    # A title that gives the warning changes when that is withdrawn.
    title = "" if any(_has(before.title, each) for each in had) else before.title
    notice = notice_since(Readable(title, before.text), reply)
    return notice and f"It {notice}."


def _has(text: str, phrase: str) -> bool:
    return phrase.casefold() in " ".join(text.casefold().split())
