"""Finds a call by its name and checks its arguments against its annotations.

"queue.hold" is the method `hold` of the class that the module `queue` here names as CALLS.
"""

import inspect
from typing import TYPE_CHECKING, Any

import msgspec

from csi.discovery import modules_with
from csi.errors import UserError
from web_cache.database import StoreError

if TYPE_CHECKING:
    from csi.interceptor import Csi


class Api:
    def __init__(self, csi: "Csi") -> None:
        self._groups = {name: module.CALLS(csi) for name, module in modules_with("csi.api", "CALLS").items()}

    async def call(self, name: str, arguments: dict[str, Any]) -> Any:
        """Text stands for numbers and booleans too, as it does when a page's form is the caller."""
        group, _, verb = name.partition(".")
        method = getattr(self._groups.get(group), verb, None)
        if verb.startswith("_") or not inspect.iscoroutinefunction(method):
            raise UserError(f"There is no call named {name}.")
        signature = inspect.signature(method)
        try:
            given = signature.bind(**arguments).arguments
        except TypeError as error:
            raise UserError(f"{name}: {error}.") from None
        for key, value in given.items():
            try:
                given[key] = msgspec.convert(value, signature.parameters[key].annotation, strict=False)
            except msgspec.ValidationError as error:
                raise UserError(f"{value!r} will not do for {key}: {error}.") from None
        try:
            return await method(**given)
        except StoreError as error:
            raise UserError(f"{error} Nothing was changed.") from None
