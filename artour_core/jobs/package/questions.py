"""What a held package asks its user, and how that and the answer are written for the other end.

A status and a spec have no field for it that every release reads. So a question about size has its bytes as `total`,
one about a loss has its pages as `done`, and yes to either is some `approved_bytes`.
"""

import math
from typing import Literal

from artour_core.jobs.job import Status

# Some pages are fetched again after the user has agreed, and may have grown a little.
_APPROVAL_SLACK = 1.1


def about_size(note: str, size_bytes: int) -> Status:
    return Status("held", note, total=size_bytes)


def about_loss(note: str, page_count: int) -> Status:
    """A yes is to this question alone, so the size that it approves is next to nothing."""
    return Status("held", note, done=page_count, total=1)


def question_in(status: Status) -> Literal["size", "loss"]:
    return "loss" if status.done else "size"


def approved_bytes_for(status: Status) -> int:
    return math.ceil(status.total * _APPROVAL_SLACK)
