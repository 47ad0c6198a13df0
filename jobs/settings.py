"""What an SSI's operator allows its jobs. These are settings under [ssi]."""

from typing import Annotated

from msgspec import Meta, Struct


class JobSettings(Struct, forbid_unknown_fields=True, kw_only=True):
    jobs_per_device: Annotated[int, Meta(ge=0)] = 20_000
    job_disk_mb: Annotated[int, Meta(ge=1)] = 8192
