"""The Python API: a CSI's calls, whether it is running or not."""

import json
import os
from functools import partial
from http.client import HTTPConnection, HTTPResponse
from typing import Any

from artour.data import DataDirectory
from csi.errors import UserError


class Client:
    def __init__(self, data: str | os.PathLike[str] | None = None) -> None:
        self.data = DataDirectory(data)

    def call(self, name: str, /, **arguments: Any) -> Any:
        """Raises UserError, with a message for the user, if it cannot be done."""
        if response := self._post(f"/api/{name}", arguments):
            with response:
                return json.load(response)
        return self._call_stopped(name, arguments)

    def _post(self, path: str, arguments: dict[str, Any]) -> HTTPResponse | None:
        """None if no CSI is running on this data directory."""
        try:
            running = json.loads(self.data.running_file.read_bytes())
            connection = HTTPConnection(running["address"])
            connection.connect()
        except (FileNotFoundError, ConnectionRefusedError):
            return None
        try:
            fields = {"Authorization": f"Bearer {running['token']}", "Connection": "close"}
            connection.request("POST", path, json.dumps(arguments), fields)
            response = connection.getresponse()
        except OSError:
            raise UserError(
                "The CSI stopped before it answered. Start it again, and see what was done."
            ) from None
        if response.status == 200:
            return response
        with response:
            if response.status in (400, 500):
                raise UserError(response.read().decode().strip())
        # The file was left by a CSI that was killed, and something else has its port.
        return None

    def _call_stopped(self, name: str, arguments: dict[str, Any]) -> Any:
        # These take far longer to import than a call to a running CSI takes to answer.
        import msgspec

        from artour.running import locked, run
        from artour.settings import load_settings, save_csi_settings
        from csi.interceptor import Csi
        from csi.settings import CsiSettings

        async def call() -> Any:
            file = self.data.settings_file
            csi = await Csi.open(
                self.data.csi, load_settings(file, CsiSettings), partial(save_csi_settings, file)
            )
            try:
                return msgspec.to_builtins(await csi.api.call(name, arguments))
            finally:
                await csi.close()

        with locked(self.data.csi, "CSI"):
            return run(call())
