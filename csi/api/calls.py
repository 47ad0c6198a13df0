"""Finds a call by its name and checks its arguments against its annotations.

"queue.hold" is the method `hold` of the class that the module `queue` here names as CALLS.
"""

import inspect
import re
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.inspect import ListType, NoneType, UnionType, type_info

from artour_core.storage.database import StoreError
from csi.discovery import modules_with
from csi.errors import UserError

if TYPE_CHECKING:
    from csi.interceptor import Csi

_NAME_BYTES = 200


@dataclass
class Download:
    """What a call returns in place of JSON for a file of any size."""

    name: str
    chunks: AsyncIterator[bytes]
    size: int | None = None

    @property
    def file_name(self) -> str:
        """The name may be a site's choice, so it cannot leave a folder, hide, or disguise its ending."""
        last = re.split(r"[/\\]", self.name)[-1]
        name = "".join(each if each.isprintable() and each not in '<>:"|?*' else "_" for each in last)
        return name.encode()[-_NAME_BYTES:].decode(errors="ignore").strip(". ") or "download"


class Api:
    def __init__(self, csi: "Csi") -> None:
        self._groups = {name: module.CALLS(csi) for name, module in modules_with("csi.api", "CALLS").items()}

    async def call(self, name: str, arguments: dict[str, Any]) -> Any:
        """Text stands for numbers and booleans too, as it does when a page's form is the caller."""
        method = self._find(name)
        signature = inspect.signature(method)
        try:
            given = signature.bind(**arguments).arguments
        except TypeError as error:
            raise UserError(f"{name}: {error}.") from None
        for key, value in given.items():
            try:
                given[key] = msgspec.convert(value, signature.parameters[key].annotation, strict=False)
            except msgspec.ValidationError as error:
                raise UserError(f"{repr(value)[:200]} will not do for {key}: {error}.") from None
        try:
            return await method(**given)
        except StoreError as error:
            raise UserError(f"{error} Nothing was changed.") from None
        except UnicodeEncodeError:
            raise UserError("Some of that text is not UTF-8. Check your terminal's encoding.") from None
        except OverflowError:
            raise UserError("That number is too large.") from None

    def arguments_from(self, name: str, form: dict[str, list[str]]) -> dict[str, Any]:
        """A list takes all of a field's values, and anything else the last. `a.b` is a member of `a`."""
        arguments: dict[str, Any] = {}
        for key, parameter in inspect.signature(self._find(name)).parameters.items():
            info = type_info(parameter.annotation)
            kinds = {type(each) for each in (info.types if isinstance(info, UnionType) else [info])}
            members = {each.partition(".")[2]: form[each][-1] for each in form if each.startswith(f"{key}.")}
            if members:
                arguments[key] = {member: value for member, value in members.items() if value}
            elif form.get(key) == [""] and NoneType in kinds:
                arguments[key] = None
            elif ListType in kinds and (key in form or parameter.default is parameter.empty):
                arguments[key] = form.get(key, [])
            elif key in form:
                arguments[key] = form[key][-1]
        return arguments

    def _find(self, name: str) -> Callable[..., Awaitable[Any]]:
        group, _, verb = name.partition(".")
        method = getattr(self._groups.get(group), verb, None)
        if verb.startswith("_") or not inspect.iscoroutinefunction(method):
            raise UserError(f"There is no call named {name}.")
        return method
