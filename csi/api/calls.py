"""Finds a call by its name and checks its arguments against its annotations.

"queue.hold" is the method `hold` of the class that GROUPS has for "queue".
"""

import inspect
from collections.abc import Awaitable, Callable
from typing import Any

import msgspec
from msgspec.inspect import ListType, NoneType, UnionType, type_info

from artour_core.storage.database import StoreError
from csi.api.blocks import BlocksApi
from csi.api.cache import CacheApi
from csi.api.forms import FormsApi
from csi.api.link import LinkApi
from csi.api.meter import MeterApi
from csi.api.package import PackageApi
from csi.api.people import PeopleApi
from csi.api.profiles import ProfilesApi
from csi.api.query import QueryApi
from csi.api.queue import QueueApi
from csi.api.recipe import RecipeApi
from csi.api.rights import check_may_call
from csi.api.search import SearchApi
from csi.api.settings import SettingsApi
from csi.api.ship import ShipApi
from csi.api.sync import SyncApi
from csi.api.undoable import UNDOABLE
from csi.api.watch import WatchApi
from csi.api.web import WebApi
from csi.crew import Crew
from csi.errors import UserError, plain_complaint
from csi.interceptor import Csi

GROUPS: dict[str, Callable[[Csi], object]] = {
    "blocks": BlocksApi,
    "cache": CacheApi,
    "forms": FormsApi,
    "link": LinkApi,
    "meter": MeterApi,
    "package": PackageApi,
    "profiles": ProfilesApi,
    "query": QueryApi,
    "queue": QueueApi,
    "recipe": RecipeApi,
    "watch": WatchApi,
    "web": WebApi,
}
CREW_GROUPS: dict[str, Callable[[Csi, Crew], object]] = {
    "people": PeopleApi,
    "search": SearchApi,
    "settings": SettingsApi,
    "ship": ShipApi,
    "sync": SyncApi,
}
"""These reach beyond the person who calls."""


class Api:
    """The one way in for one person's pages, commands and scripts."""

    def __init__(self, csi: Csi, crew: Crew) -> None:
        self._person = csi.person
        self._groups = {name: group(csi) for name, group in GROUPS.items()}
        self._groups |= {name: group(csi, crew) for name, group in CREW_GROUPS.items()}

    async def call(self, name: str, arguments: dict[str, Any]) -> Any:
        """Text stands for numbers and booleans too, as it does when a page's form is the caller."""
        method = self._find(name)
        check_may_call(self._person, name)
        signature = inspect.signature(method)
        try:
            given = signature.bind(**arguments).arguments
        except TypeError as error:
            raise UserError(f"{name}: {error}.") from None
        for key, value in given.items():
            try:
                given[key] = msgspec.convert(value, signature.parameters[key].annotation, strict=False)
            except msgspec.ValidationError as error:
                raise UserError(
                    f"{repr(value)[:200]} will not do for {key}: {error}.",
                    on_page=plain_complaint(error, value),
                ) from None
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

    def is_undoable(self, name: str) -> bool:
        return getattr(self._find(name), "__func__", None) in UNDOABLE

    def _find(self, name: str) -> Callable[..., Awaitable[Any]]:
        group, _, verb = name.partition(".")
        method = getattr(self._groups.get(group), verb, None)
        if verb.startswith("_") or not inspect.iscoroutinefunction(method):
            raise UserError(f"There is no call named {name}.")
        return method
