"""What a form's page offers: the step that is recommended, and the rest, which are folded away.

A recommended step never risks sending a form twice or overwriting somebody's change.
`form_choices.html` has the buttons.
"""

from typing import Any, NamedTuple

from csi.queue.entries import TROUBLED


class Choices(NamedTuple):
    shown: list[str]
    """The first is the one that is recommended."""
    folded: list[str]


def choices_for(form: dict[str, Any]) -> Choices:
    """`form` is what `forms.show` gives."""
    possible = [name for name, is_possible in _possibilities(form).items() if is_possible]
    shown = [name for name in _preferences(form) if name in possible]
    if form["state"] in TROUBLED and form["state"] != "needs-sign-in":
        shown = shown[:1]
    return Choices(shown, [name for name in possible if name not in shown])


def _possibilities(form: dict[str, Any]) -> dict[str, object]:
    state = form["state"]
    may_edit, needs_sign_in = form["can_be_edited"] and state != "done", state == "needs-sign-in"
    return {
        "sign_in": needs_sign_in and form["confirm"] != "signed_in_again",
        "own_account": needs_sign_in and form["confirm"] == "other_sign_in",
        "all_signed_in": needs_sign_in and form["holds_back"],
        "signed_in": needs_sign_in,
        "shrink": form["hold_reason"] == "metered" and form["upload"] and form["upload"]["can_shrink"],
        "release": state == "held",
        "reply": form["has_reply"],
        "look": state == "unknown",
        "edit": may_edit,
        "edit_old": may_edit and form["has_fresh_form"] and form["form_url"],
        "review": form["can_be_edited"] and state == "done",
        "blank": form["has_blank"] and not form["is_edit"],
        "start_again": form["has_blank"] and form["is_edit"],
        "copy": state == "done" and form["was_sent"],
        "stop_editing": form["is_being_edited"],
        "fetch_fresh": state == "refused" and form["has_blank"],
        "send_anyway": state == "conflict",
        "send": state == "failed",
        "send_again": state in ("unknown", "refused"),
        "hold": state == "queued",
        "set_aside": state in TROUBLED and form["is_in_line"],
        "export": True,
        "delete": True,
    }


def _preferences(form: dict[str, Any]) -> list[str]:
    match form["state"]:
        case "needs-sign-in" if form["confirm"] == "other_sign_in":
            return ["sign_in", "own_account"]
        case "needs-sign-in":
            steps = ["sign_in", "all_signed_in" if form["holds_back"] else "signed_in"]
            return steps if form["accounts"]["is_same"] else steps[::-1]
        case "refused" if not form["has_fresh_form"]:
            return ["fetch_fresh", "edit", "reply"]
        case "refused" if form["was_sent"] and not form["site_said"]:
            # The form came back with no complaint that could be read, so it may have been saved after all.
            return ["reply", "edit"]
        case "refused" | "conflict" | "failed":
            return ["edit", "send", "reply"]
        case "held" if form["hold_reason"] == "repeat":
            return ["delete", "release"]
        case "unknown":
            return ["look"]
        case "done":
            return ["reply", "review", "blank"]
        case _:
            return ["shrink", "release", "edit", "blank", "stop_editing"]
