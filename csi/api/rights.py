"""Who may make which call."""

from csi.errors import UserError
from csi.people import Person

# These groups are about what the whole box shares, so a call in one of them is for administrators unless it is listed.
_SHARED_GROUPS = ("blocks", "link", "meter", "people", "profiles", "settings", "ship", "sync")
FOR_ANYBODY = (
    *("blocks.status", "link.check", "link.status", "link.try_now", "people.me", "people.password"),
    *(
        "meter.answer",
        "meter.report",
        "profiles.all",
        "settings.distrusted",
        "ship.packages",
        "sync.progress",
    ),
)
# These name a file on the box, and so could read another person's data.
FOR_THE_OWNER = ("blocks.add", "package.import_file")


def may_call(person: Person, name: str) -> bool:
    """Pages ask this too, so as to show no button that can only fail."""
    if name in FOR_THE_OWNER:
        return person.is_owner
    return person.is_admin or name.partition(".")[0] not in _SHARED_GROUPS or name in FOR_ANYBODY


def check_may_call(person: Person, name: str) -> None:
    if name in FOR_THE_OWNER:
        check_may_name_files(person)
    if not may_call(person, name):
        raise UserError("Only an administrator can do that, since it concerns everybody who uses this link.")


def check_may_name_files(person: Person) -> None:
    if not person.is_owner:
        raise UserError("Only the box's owner can name its files.")
