"""A recipe as its file gives it, checked in full. docs/recipes.md describes the file."""

import difflib
import graphlib
import itertools
import math
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import quote

import msgspec
from msgspec import Meta

from artour_core.hypertext.tree.syntax import QueryFault, query_of
from artour_core.hypertext.urls import typed_url
from artour_core.jobs.crawler import Bounds, Megabytes
from artour_core.jobs.intervals import interval_s
from artour_core.jobs.limits import check_limit
from artour_core.jobs.recipe.messages import Spec
from artour_core.jobs.recipe.places import Fault, KeyPath, tables_of
from artour_core.jobs.recipe.steps import Step

FIRST = ""
"""The name of the step that reads the start pages."""
MIN_EVERY_S = 60
_MAX_STARTS = 1000
_MAX_STEPS = 20
_MAX_COLUMNS = 100
_STEP_KEYS = Step.__struct_fields__
_TOP_KEYS = ("name", "start", "every", "key", "parameters", "limits", "steps", *_STEP_KEYS)
_PLACEHOLDER = re.compile(r"\{([\w-]+)\}")


class Limits(Bounds, frozen=True, forbid_unknown_fields=True):
    pages: Annotated[int, Meta(ge=1, le=20_000)] = 1000
    rows: Annotated[int, Meta(ge=1, le=100_000)] = 10_000
    download_megabytes: Megabytes = 20


@dataclass(frozen=True)
class Recipe:
    name: str
    starts: list[tuple[str, dict[str, str]]]
    """Each address, with the cells for the parameters that have several values."""
    steps: dict[str, Step]
    columns: list[str]
    key: list[int]
    """The columns that tell one row from another."""
    every_s: float | None
    limits: Limits

    @property
    def downloads(self) -> list[int]:
        names = {name for step in self.steps.values() for name in step.download}
        return [at for at, name in enumerate(self.columns) if name in names]


def recipe_of(spec: Spec) -> Recipe:
    """Raises ValueError with the line, the column and the cause."""
    text = re.sub(r"\r\n?", "\n", spec.text.removeprefix("\ufeff"))
    try:
        return _recipe(tables_of(text), spec)
    except Fault as fault:
        raise fault.placed_in(text) from None


def _recipe(top: dict[str, Any], spec: Spec) -> Recipe:
    _check_keys(top, (), _TOP_KEYS)
    starts = _starts(top, spec.parameters)
    steps = _steps(top)
    names = (name for step in steps.values() for name in (*step.fields, *step.download))
    if not (taken := list(dict.fromkeys(names))):
        raise Fault((), 'the recipe takes nothing. Add [fields], with a line such as title = "h1"')
    if len(columns := list(dict.fromkeys([*starts[0][1], *taken]))) > _MAX_COLUMNS:
        raise Fault((), f"a recipe can have at most {_MAX_COLUMNS} fields")
    for name in (key := _texts(top, ("key",))):
        if name not in columns:
            raise Fault(("key",), f"there is no field {name!r}. {_choices(name, columns)}", name)
    key_places = [columns.index(name) for name in key or columns]
    name = " ".join(_text(top, ("name",)).split())
    return Recipe(name, starts, steps, columns, key_places, _every_s(top), _limits(top, spec.limits))


def _steps(top: dict[str, Any]) -> dict[str, Step]:
    """Each comes after those that lead to it."""
    tables = _table(top, ("steps",))
    if len(tables) > _MAX_STEPS or FIRST in tables:
        raise Fault(("steps",), f"a recipe can have at most {_MAX_STEPS} steps, each with a name")
    steps = {FIRST: _step(top, (), tables)}
    for name in tables:
        _check_keys(table := _table(tables, ("steps", name)), ("steps", name), _STEP_KEYS)
        steps[name] = _step(table, ("steps", name), tables)
    leading = {name: [other for other in steps if name in steps[other].follow] for name in steps}
    for name, step in steps.items():
        if name and not leading[name]:
            raise Fault(("steps", name), f'nothing leads to this step. Add follow.{name} = "a" to another')
        if name and not (step.fields or step.download or step.follow):
            raise Fault(("steps", name), "this step takes nothing. Give it fields, download or follow")
    try:
        return {name: steps[name] for name in graphlib.TopologicalSorter(leading).static_order()}
    except graphlib.CycleError as error:
        cause = "this leads round in a circle. Use next to read more pages with the same step"
        raise Fault(("steps", error.args[1][0], "follow"), cause) from None


def _step(table: dict[str, Any], path: KeyPath, step_names: Collection[str]) -> Step:
    def queries(key: str) -> dict[str, str]:
        named = _table(table, (*path, key))
        return {name: _query(named, (*path, key, name)) for name in named}

    each, following = (_query(table, (*path, key)) if key in table else "" for key in ("each", "next"))
    step = Step(each, queries("fields"), queries("download"), queries("follow"), following)
    for name in step.follow:
        if name not in step_names:
            raise Fault((*path, "follow", name), f"there is no step {name!r}. Add [steps.{name}]")
    for name in (name for name in step.fields if name in ("each", "next", "every") and name not in table):
        cause = f"{name} is among the fields. Move it above their [table], or give the field another name"
        raise Fault((*path, "fields", name), cause)
    for name in step.fields.keys() & step.download.keys():
        raise Fault((*path, "download", name), f"{name} is also the name of a field")
    return step


def _query(table: dict[str, Any], path: KeyPath) -> str:
    try:
        query_of(text := _text(table, path))
    except QueryFault as fault:
        raise Fault(path, fault.cause, text, fault.at) from None
    return text


def _starts(top: dict[str, Any], given: dict[str, list[str]]) -> list[tuple[str, dict[str, str]]]:
    if not (templates := _texts(top, ("start",))):
        raise Fault(
            ("start",), 'there is no start. Put start = "https://example.org/" above the first [table]'
        )
    defaults = _table(top, ("parameters",))
    used = dict.fromkeys(name for template in templates for name in _PLACEHOLDER.findall(template))
    for name in (*defaults, *given):
        if name not in used:
            place = ("parameters", name) if name in defaults else ("start",)
            raise Fault(place, f"start has no {{{name}}} for the parameter {name} to fill")
    values = {name: given.get(name) or _texts(defaults, ("parameters", name)) for name in used}
    for name in (name for name in values if not values[name]):
        raise Fault(("start",), f"give a value for {name}, as in {name}=VALUE", f"{{{name}}}")
    if len(templates) * math.prod(map(len, values.values())) > _MAX_STARTS:
        raise Fault(("start",), f"a recipe can start from at most {_MAX_STARTS:,} addresses")
    starts = []
    for template, chosen in itertools.product(templates, itertools.product(*values.values())):
        filled = dict(zip(values, chosen, strict=True))
        cells = {name: value for name, value in filled.items() if len(values[name]) > 1}
        starts.append((_address(template.strip(), filled), cells))
    return starts


def _address(template: str, values: dict[str, str]) -> str:
    def fill(found: re.Match[str]) -> str:
        """A value that begins the address is one itself. Any other stays inside its part of it."""
        before, value = template[: found.start()], values[found[1]]
        return quote(value, "" if "?" in before else "/:", errors="replace") if before else value.strip()

    text = _PLACEHOLDER.sub(fill, template)
    if not (url := typed_url(text)):
        raise Fault(("start",), f"{text[:200]!r} is not a Web address", template)
    return url


def _every_s(top: dict[str, Any]) -> float | None:
    if "every" not in top:
        return None
    try:
        every_s = interval_s(str(top["every"]))
    except ValueError as error:
        raise Fault(("every",), str(error).rstrip("."), str(top["every"])) from None
    if every_s < MIN_EVERY_S:
        raise Fault(("every",), "the interval must be from a minute to a year", top["every"])
    return every_s


def _limits(top: dict[str, Any], given: dict[str, float]) -> Limits:
    _check_keys(table := _table(top, ("limits",)), ("limits",), Limits.__struct_fields__)
    for key, value in (table := table | given).items():
        try:
            check_limit(Limits, key, value)
        except ValueError as error:
            raise ValueError(f"{error}.") if key in given else Fault(("limits", key), str(error)) from None
    return msgspec.convert(table, Limits, strict=False)


def _check_keys(table: dict[str, Any], path: KeyPath, known: Collection[str]) -> None:
    for key in table:
        if key not in known:
            is_misplaced = path and key in _TOP_KEYS
            hint = "Move it above the first [table]" if is_misplaced else _choices(key, known)
            raise Fault((*path, key), f"{key!r} means nothing here. {hint}")


def _choices(name: str, known: Collection[str]) -> str:
    close = difflib.get_close_matches(name.lower(), known, 1)
    return f"The nearest is {close[0]}" if close else f"There are: {', '.join(known)}"


def _table(table: dict[str, Any], path: KeyPath) -> dict[str, Any]:
    if not isinstance(value := table.get(path[-1], {}), dict):
        raise Fault(path, f'{path[-1]} must be a table, as in {path[-1]}.NAME = "…"')
    return value


def _text(table: dict[str, Any], path: KeyPath) -> str:
    if not isinstance(value := table.get(path[-1], ""), str):
        raise Fault(path, f"{path[-1]} must be text in quotation marks")
    return value


def _texts(table: dict[str, Any], path: KeyPath) -> list[str]:
    """One or a list. A fraction is refused, since 3.10 would be read as 3.1."""
    values = value if isinstance(value := table.get(path[-1], []), list) else [value]
    if not all(type(each) in (str, int) for each in values):
        raise Fault(path, f"{path[-1]} must be text in quotation marks, or a list of such")
    return list(dict.fromkeys(map(str, values)))
