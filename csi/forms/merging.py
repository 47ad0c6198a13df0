"""Merges the user's changes to a form's fields with those made elsewhere meanwhile."""

from collections.abc import Mapping
from dataclasses import dataclass

from artour_core.browsing.form_checks import digest
from artour_core.hypertext.forms.filling import untouched_values
from artour_core.hypertext.forms.pages import Form
from artour_core.hypertext.forms.revising import with_texts
from artour_core.hypertext.forms.submissions import Submission
from csi.forms.stored import StoredForm
from csi.text_merging import CLASH_MARK, merge

_SHORT_CHARS = 120


@dataclass(frozen=True)
class Merge:
    """What became of the fields that both the user and somebody else had changed."""

    texts: dict[str, list[str]]
    """The long texts, each with both changes in it."""
    clashes: list[str]
    """Those of them in which both changed the same words, which are marked."""
    kept: list[str]
    """Short values and choices, which cannot be merged and stay as the user had them."""


def merge_fields(submission: Submission, old: Form, fresh: Form) -> Merge:
    before, now, mine = untouched_values(old), untouched_values(fresh), submission.values
    long = {control.name for control in fresh.controls if control.kind == "textarea"}
    visible = {control.name for control in fresh.controls if control.visible}
    texts, kept = {}, []
    for name, theirs in now.items():
        versions = before.get(name, []), mine.get(name, []), theirs
        if name not in visible or len({tuple(map(str.strip, each)) for each in versions}) < 3:
            continue
        if name in long and len(set(map(len, versions))) == 1:
            texts[name] = list(map(merge, *versions))
        else:
            kept.append(name)
    return Merge(texts, [name for name in texts if any(map(CLASH_MARK.search, texts[name]))], kept)


def merge_record(stored: StoredForm) -> Merge:
    """For a script's save that has met a conflict. Its old values are known only by their digests."""
    details, mine = stored.entry.details, stored.editable.values
    before = {name: old for name, _, old in details.seen.fields} if details.seen else {}
    texts, kept = {}, []
    for name, (theirs, *_) in details.verdict.theirs if details.verdict and before else ():
        for ours in mine.get(name, ()):
            if digest(stored.saved_values.get(name, ours)) == before.get(name):
                texts[name] = [theirs]
            elif "\n" in ours + theirs or len(ours + theirs) > _SHORT_CHARS:
                texts[name] = [merge("", ours, theirs)]
            else:
                kept.append(name)
    return Merge(texts, [name for name in texts if CLASH_MARK.search(texts[name][0])], kept)


def merge_edits(base: Mapping[str, list[str]], mine: Submission, theirs: Submission) -> Submission | None:
    """Two edits that both began from the values `base`, as one. None if they changed the same words or choice."""
    texts = {}
    for name in {**base, **theirs.values}:
        was, ours, others = (each.get(name, []) for each in (base, mine.values, theirs.values))
        if ours == was:
            texts[name] = others
        elif others not in (was, ours):
            is_one_text = len(was) == len(ours) == len(others) == 1
            if not is_one_text or CLASH_MARK.search(text := merge(was[0], ours[0], others[0])):
                return None
            texts[name] = [text]
    return with_texts(mine, texts)
