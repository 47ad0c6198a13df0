"""The data directory, and what is where in it.

Only what sets something up makes the directory, so a mistyped path leaves nothing behind.
"""

import errno
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from csi.errors import UserError

type End = Literal["csi", "ssi"]
type Use = Literal["sets up", "lists", "needs data"]
"""Where an end has no data, the first makes its folder, the second finds it empty, and the third is refused."""

RUNNING_FILE = "running.json"


class DataDirectory:
    """The folder that `--data` names. It knows where the settings and each end's files are."""

    def __init__(self, path: str | os.PathLike[str] | None = None) -> None:
        if path == "":
            raise UserError("--data is empty. Name a directory.")
        if path is None:
            import platformdirs

            path = platformdirs.user_data_path("artour", appauthor=False)
        self.path = Path(os.path.expanduser(path)).absolute()
        self.found_empty: End | None = None
        """The end whose listing was empty because it has no data here."""
        try:
            os.scandir(self.path).close()
        except FileNotFoundError:
            pass
        except OSError as error:
            raise self._unusable(error) from None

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
        return self.csi / RUNNING_FILE

    def make(self, end: End) -> Path:
        """Makes an end's folder if it is missing, and returns it."""
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            (self.path / end).mkdir(mode=0o700, exist_ok=True)
        except OSError as error:
            raise self._unusable(error) from None
        self.found_empty = None
        return self.path / end

    @contextmanager
    def folder_for(self, end: End, use: Use) -> Iterator[Path]:
        if use == "sets up" or self.has_data(end):
            yield self.make(end)
        elif use == "lists":
            import tempfile

            self.found_empty = end
            with tempfile.TemporaryDirectory() as empty:
                yield Path(empty)
        else:
            raise UserError(self.no_data_text(end))

    def has_data(self, end: End) -> bool:
        """An end whose database has gone has data still, and opening it says what is wrong."""
        return any((self.path / end / name).exists() for name in (f"{end}.db", "bodies"))

    def no_data_text(self, end: End) -> str:
        if end == "csi" and (self.ssi / "ssi.db").exists():
            return (
                f"{self.path} holds only an SSI's data. `artour devices` and `artour doctor` report on that."
            )
        whose, command = ("", "artour") if end == "csi" else (" of an SSI", "artour ssi")
        return f"There is no data{whose} in {self.path}. Check --data, or start there with `{command}`."

    def is_in_use(self, end: End) -> bool:
        """Whether a process holds the end's lock."""
        # Taking a lock that is not there would make its file, perhaps as a user whom the service is not.
        if not (file := self.path / end / "lock").exists():
            return False
        import filelock

        try:
            with filelock.FileLock(file, blocking=False):
                return False
        except filelock.Timeout:
            return True

    def _unusable(self, error: OSError) -> UserError:
        return UserError(f"Cannot use {self.path} for data: {error.strerror}. Name another with --data.")


@contextmanager
def explaining_files() -> Iterator[None]:
    """Turns what the system says of a file or the disk into a message for the user."""
    try:
        yield
    except OSError as error:
        if error.errno == errno.ENOSPC:
            raise UserError("The disk is full. Make room on it.") from None
        if not error.filename:
            raise
        raise UserError(f"Cannot use {error.filename}: {str(error.strerror).lower()}.") from None
