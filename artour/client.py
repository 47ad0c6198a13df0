"""The Python API: a CSI's calls, whether it is running or not. docs/api.md describes it."""

import json
import os
import socket
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from http.client import HTTPConnection, HTTPException, HTTPResponse
from pathlib import Path
from typing import Any, BinaryIO

from artour.data import DataDirectory
from csi.errors import UserError

type Target = str | os.PathLike[str] | BinaryIO
type Event = dict[str, Any]
type Listener = Callable[[Event], object]

_CHUNK_BYTES = 256 * 1024
_START_TIMEOUT_S = 10
_POLL_S = 0.05
_STOPPED = "The CSI stopped before it had answered. Start it again, and see what was done."


class Client:
    """Makes the CSI's calls from a script, whether or not the CSI is running.

    `client.queue.hold(ids=[3])` is short for `client.call("queue.hold", ids=[3])`.
    """

    def __init__(self, data: str | os.PathLike[str] | None = None) -> None:
        self.data = DataDirectory(data)
        self._listener: Listener = lambda event: None

    def __getattr__(self, group: str) -> "Group":
        if group.startswith("_"):
            raise AttributeError(group)
        return Group(self, group)

    def call(self, name: str, /, **arguments: Any) -> Any:
        """Makes a call, such as "queue.hold", and returns its result as JSON's types.

        Raises UserError, with a message for the user, if it cannot be done.
        """

        async def as_builtins(result: Any) -> Any:
            import msgspec

            _check_kind(name, is_file=hasattr(result, "chunks"), wants_file=False)
            return json.loads(msgspec.json.encode(result))

        if not (response := self._post(name, arguments)):
            return self._call_stopped(name, arguments, as_builtins)
        with response, _answering():
            _check_kind(name, is_file=bool(response.headers.get_filename()), wants_file=False)
            return json.load(response)

    def download(self, name: str, target: Target, /, **arguments: Any) -> Path | None:
        """Streams a call's file to an open file, to a path, or into a folder under its own name."""

        async def write(result: Any) -> Path | None:
            _check_kind(name, is_file=hasattr(result, "chunks"), wants_file=True)
            with _writing(target, result.file_name) as (file, path):
                async for chunk in result.chunks:
                    file.write(chunk)
            return path

        if not (response := self._post(name, arguments)):
            return self._call_stopped(name, arguments, write)
        with response:
            _check_kind(name, is_file=bool(response.headers.get_filename()), wants_file=True)
            with _writing(target, response.headers.get_filename("")) as (file, path):
                for chunk in _chunks_of(response):
                    file.write(chunk)
            return path

    def events(self) -> Iterator[Event]:
        """Yields every change of state from now until the CSI stops."""
        if not (response := self._subscribe()):
            raise UserError(f"The CSI of {self.data.path} is not running. Start it with `artour`.")
        return _events_in(response)

    @contextmanager
    def following(self, listener: Listener) -> Iterator[None]:
        """Passes on the events while calls are made, running or not. It may do so from another thread."""
        with ExitStack() as stack:
            if response := self._subscribe():
                stack.enter_context(_passing_on(response, listener))
            stack.callback(setattr, self, "_listener", self._listener)
            self._listener = listener
            yield

    def _subscribe(self) -> HTTPResponse | None:
        if response := self._post("events", {}):
            with _answering():
                # The first event says that none is missed from here on.
                response.readline()
        return response

    def _post(self, name: str, arguments: dict[str, Any]) -> HTTPResponse | None:
        """Sends the call to the running CSI, or returns None if there is none. One that is starting is waited for."""
        deadline = time.monotonic() + _START_TIMEOUT_S
        # The lock decides. A CSI that was killed leaves its address behind, which another program may have by now.
        while self.data.is_in_use("csi") and time.monotonic() < deadline:
            try:
                running = json.loads(self.data.running_file.read_bytes())
                connection = HTTPConnection(running["address"])
                connection.connect()
            except (FileNotFoundError, ConnectionRefusedError):
                time.sleep(_POLL_S)
                continue
            with _answering():
                fields = {"Authorization": f"Bearer {running['token']}", "Connection": "close"}
                connection.request("POST", f"/api/{name}", json.dumps(arguments), fields)
                if (response := connection.getresponse()).status == 200:
                    return response
                with response:
                    raise UserError(response.read().decode(errors="replace").strip())
        return None

    def _call_stopped[T](
        self, name: str, arguments: dict[str, Any], take: Callable[[Any], Awaitable[T]]
    ) -> T:
        # This takes far longer to import than a call to a running CSI takes to answer.
        from artour.stopped import call_stopped

        return call_stopped(self.data, name, arguments, take, self._listener)


class Group:
    """The calls that share a prefix, such as `queue`, as the methods of one object."""

    def __init__(self, client: Client, name: str) -> None:
        self._client, self._name = client, name

    def __getattr__(self, verb: str) -> Callable[..., Any]:
        if verb.startswith("_"):
            raise AttributeError(verb)
        return partial(self._client.call, f"{self._name}.{verb}")


def _check_kind(name: str, *, is_file: bool, wants_file: bool) -> None:
    if is_file != wants_file:
        raise UserError(
            f"{name} gives {'a' if is_file else 'no'} file. Use Client.{'download' if is_file else 'call'}."
        )


@contextmanager
def _answering() -> Iterator[None]:
    try:
        yield
    except (OSError, HTTPException):
        raise UserError(_STOPPED) from None


def _events_in(response: HTTPResponse) -> Iterator[Event]:
    with response, _answering():
        yield from map(json.loads, response)


@contextmanager
def _passing_on(response: HTTPResponse, listener: Listener) -> Iterator[None]:
    def pass_on() -> None:
        with suppress(UserError):
            for event in _events_in(response):
                listener(event)

    # Only shutting its socket wakes a thread that waits for the next event.
    with socket.fromfd(response.fileno(), socket.AF_INET, socket.SOCK_STREAM) as sock:
        (thread := threading.Thread(target=pass_on, daemon=True)).start()
        try:
            yield
        finally:
            with suppress(OSError):
                sock.shutdown(socket.SHUT_RDWR)
            thread.join()


def _chunks_of(response: HTTPResponse) -> Iterator[bytes]:
    with _answering():
        yield from iter(partial(response.read, _CHUNK_BYTES), b"")
    if response.length:
        raise UserError(_STOPPED)


@contextmanager
def _writing(target: Target, own_name: str) -> Iterator[tuple[BinaryIO, Path | None]]:
    """Opens the target of a download. Never replaces a file, and leaves none that is incomplete."""
    if not isinstance(target, str | os.PathLike):
        yield target, None
        return
    path = Path(target, own_name) if Path(target).is_dir() else Path(target)
    try:
        file = path.open("xb")
        try:
            with file:
                yield file, path
        except BaseException:
            path.unlink()
            raise
    except OSError as error:
        raise UserError(f"Cannot write {path}: {str(error.strerror).lower()}. Name another place.") from None
