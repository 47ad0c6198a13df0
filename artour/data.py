"""The data directory, and what is where in it."""

import os
from pathlib import Path

from csi.errors import UserError


class DataDirectory:
    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        if path is None:
            import platformdirs

            path = platformdirs.user_data_path("artour", appauthor=False)
        self.path = Path(path).expanduser().absolute()
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            for folder in (self.csi, self.ssi):
                folder.mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise UserError(
                f"Cannot use {self.path} for data: {error.strerror}. Name another with --data."
            ) from None

    @property
    def settings_file(self) -> Path:
        return self.path / "settings.toml"

    @property
    def csi(self) -> Path:
        return self.path / "csi"

    @property
    def ssi(self) -> Path:
        return self.path / "ssi"

    @property
    def embedded_ssi(self) -> Path:
        return self.csi / "ssi"

    @property
    def browsers(self) -> Path:
        return self.path / "browsers"

    @property
    def running_file(self) -> Path:
        """Holds a running CSI's address and the token that commands show it."""
        return self.csi / "running.json"

    def has_running_ssi(self) -> bool:
        import filelock

        # Taking a lock that is not there would make its file, perhaps as a user whom the service is not.
        if not (file := self.ssi / "lock").exists():
            return False
        try:
            with filelock.FileLock(file, blocking=False):
                return False
        except filelock.Timeout:
            return True
