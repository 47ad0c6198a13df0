"""Tells when a watch has been given something else than its page, which must not be judged as the page.

A page that has merely grown short is news. So a notice is a change like any other, unless words that the watch looks
for would seem to have gone with it: a false all-clear is the worst that a watch can give.
"""

from artour_core.hypertext.filling import is_waiting_for_scripts
from artour_core.hypertext.outages import Reply, is_sent_to_sign_in, notice_since
from artour_core.hypertext.text import Readable
from artour_core.jobs.watch.spec import Spec
from artour_core.jobs.watch.words import lines_with

_SIGN_IN = "It leads to a form for signing in, and a watch is never signed in."
_SHELL = "Its scripts fill it in, and a watch does not run them. Watch the address of their data instead."


def why_not_the_page(spec: Spec, before: Readable, reply: Reply) -> str:
    """Empty if there is no doubt. `before` is the title and the watched text of the last good look."""
    terms = spec.terms
    if not any(each.name == "changed" or each.needs_words or each.needs_figure for each in terms.conditions):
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
    phrases = [each.argument for each in terms.conditions if each.needs_words]
    if not (had := [each for each in phrases if lines_with(each, before.text)]):
        return ""
    if any(lines_with(each, reply.whole.text) for each in phrases):
        return ""
    # A title that gives the warning changes when that is withdrawn.
    title = "" if any(lines_with(each, before.title) for each in had) else before.title
    notice = notice_since(Readable(title, before.text), reply)
    return notice and f"It {notice}."
