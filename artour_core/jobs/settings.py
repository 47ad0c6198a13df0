"""What an SSI's operator allows its jobs. These are settings under [ssi]."""

import os
from typing import Annotated
from urllib.parse import urlsplit

from msgspec import Meta, Struct

from artour_core.jobs.intervals import interval_s


class JobSettings(Struct, forbid_unknown_fields=True, kw_only=True):
    jobs_per_device: Annotated[int, Meta(ge=0)] = 20_000
    job_disk_mb: Annotated[int, Meta(ge=1)] = 8192
    min_watch_interval: Annotated[str, Meta(max_length=50)] = "1m"
    watch_roots: list[str] = []
    watch_targets: list[str] = []
    smtp_url: str = ""
    mail_from: str = "artour@localhost"

    def __post_init__(self) -> None:
        try:
            interval_s(self.min_watch_interval)
        except ValueError as error:
            raise ValueError(f"min_watch_interval: {str(error).rstrip('.')}") from None
        for root in self.watch_roots:
            if not os.path.isabs(os.path.expanduser(root)):
                raise ValueError(f"{root!r} in watch_roots is not a whole path")
        for target in self.watch_targets:
            if not target.startswith(("http://", "https://", "mailto:")):
                raise ValueError(
                    f"{target!r} in watch_targets is neither a URL nor like mailto:*@example.org"
                )
        server = urlsplit(self.smtp_url)
        if self.smtp_url and (
            server.scheme not in ("smtp", "smtps") or not server.hostname or server.port == 0
        ):
            raise ValueError("smtp_url must be like smtp://mail.example.org:587")
