"""Calls about recipes."""

import asyncio
from importlib import resources
from typing import Annotated, Literal

import msgspec
from msgspec import Meta

from artour_core.jobs.crawler import Crawler
from artour_core.jobs.recipe.messages import Outcome, Spec
from artour_core.jobs.recipe.reading import Reading
from artour_core.jobs.recipe.recipe import Recipe, recipe_of
from csi.addresses import web_url
from csi.api.download import Download
from csi.api.undoable import undoable
from csi.errors import UserError
from csi.interceptor import Csi
from csi.jobs.records import JobRecord
from csi.recipes.tables import Record, csv_of, dropped_columns, recast_rows, rows_of, with_file_names
from wire_protocol.http import body_of, host_of

type Parameters = dict[str, str | list[str]]
type Count = Annotated[int, Meta(ge=0, le=2**62)]

_NAME_CHARS = 150


class RecipeApi:
    def __init__(self, csi: Csi) -> None:
        self._csi, self._db = csi, csi.db

    async def run(
        self,
        text: str,
        parameters: Parameters | None = None,
        saved: bool = False,
        limits: dict[str, float] | None = None,
    ) -> Record:
        """Checks a recipe and queues it. With `saved` it reads only the pages on this laptop."""
        spec, recipe = _checked(text, parameters, saved, limits)
        name, is_local = self._name_and_place(spec, recipe)
        job = await self._csi.jobs.add(
            "recipe", name, spec, page="/recipes/{}", is_local=is_local, is_standing=bool(recipe.every_s)
        )
        return self._record(job)

    async def edit(
        self,
        id: int,
        text: str | None = None,
        parameters: Parameters | None = None,
        saved: bool | None = None,
        drop_columns: bool = False,
    ) -> Record:
        """Changes what is given, and runs it. A schedule's rows stay, and lose a column only with `drop_columns`."""
        jobs = self._csi.jobs
        job = jobs.get("recipe", id)
        old = job.spec_as(Spec)
        spec, recipe = _checked(
            old.text if text is None else text,
            {**old.parameters} if parameters is None else parameters,
            old.from_saved if saved is None else saved,
            old.limits,
        )
        before, (name, is_local) = recipe_of(old), self._name_and_place(spec, recipe)
        shape = recipe.columns, recipe.key, is_local, bool(recipe.every_s)
        if job.is_standing and shape == (before.columns, before.key, job.is_local, True):
            renaming = "UPDATE jobs SET name = ? WHERE number = ?", (name, id)
            return self._record(await jobs.update(job, spec, renaming))
        dropped = dropped_columns(before, recipe)
        if dropped and job.is_standing and not drop_columns and self._record(job)["row_count"]:
            raise UserError(
                f"The rows that it has gathered would lose the column {dropped[0]!r}. "
                "Allow it to drop columns, or run the text as a new recipe."
            )
        recasting = await recast_rows(self._db, id, before, recipe)
        return self._record(
            await jobs.replace(
                job, name, spec, *recasting, is_local=is_local, is_standing=bool(recipe.every_s)
            )
        )

    async def pause(self, id: int) -> None:
        """Rests its schedule."""
        if not (job := self._csi.jobs.get("recipe", id)).is_standing:
            raise UserError(f"Recipe {id} has no schedule.")
        await self._csi.jobs.set_paused(job, True)

    async def resume(self, id: int) -> None:
        await self._csi.jobs.set_paused(self._csi.jobs.get("recipe", id), False)

    async def readable(self, url: str, saved: bool = False) -> Record:
        """Queues the built-in recipe, which gives a page's title and text."""
        text = resources.files("artour_core.jobs.recipe").joinpath("readable.toml").read_text("utf-8")
        return await self.run(text, {"url": url}, saved)

    async def trial(self, text: str, parameters: Parameters | None = None) -> Record:
        """Runs a recipe on the saved pages, keeps nothing, and tells what each query matched."""
        recipe = _checked(text, parameters, True, None)[1]
        reading = Reading(recipe, Crawler(self._csi.cache.fetch_saved, None, recipe.limits), {})
        rows = await reading.rows()
        return {
            "columns": recipe.columns,
            "rows": [dict(zip(recipe.columns, row.cells, strict=True)) for row in rows],
            "matches": {key: msgspec.structs.asdict(found) for key, found in reading.matches.items()},
            "outcome": msgspec.structs.asdict(reading.outcome()),
        }

    async def again(self, id: int) -> Record:
        """Runs it now. One that is done, and has no schedule, keeps its rows and gives rise to a new one."""
        job = self._csi.jobs.get("recipe", id)
        if job.state == "done" and not job.is_standing:
            spec = job.spec_as(Spec)
            return await self.run(spec.text, {**spec.parameters}, spec.from_saved, spec.limits)
        return self._record(await self._csi.jobs.update(job, msgspec.Raw(job.spec)))

    async def all(self) -> list[Record]:
        """Every recipe, without its rows."""
        return [self._record(job) for job in self._csi.jobs.of_kind("recipe")]

    async def show(self, id: int, offset: Count = 0, limit: Count | None = None) -> Record:
        """A recipe, with the rows that have come and the outcome of its last report."""
        job = self._csi.jobs.get("recipe", id)
        recipe = recipe_of(job.spec_as(Spec))
        stored = self._db.value("SELECT outcome FROM recipe_outcomes WHERE number = ?", id)
        files = self._db.rows("SELECT name, size FROM recipe_files WHERE number = ? ORDER BY name", id)
        return self._record(job) | {
            "every_s": recipe.every_s,
            "columns": recipe.columns,
            "downloads": [recipe.columns[at] for at in recipe.downloads],
            "outcome": stored and msgspec.structs.asdict(msgspec.json.decode(stored, type=Outcome)),
            "files": dict(map(tuple, files)),
            "rows": await rows_of(self._db, id, recipe.columns, offset, limit),
        }

    async def wait(self, id: int) -> Record:
        """Like `show`, once the run has ended or cannot go on for want of a link."""
        async for _ in self._csi.jobs.follow("recipe", id):
            pass
        return await self.show(id)

    async def export(self, id: int, format: Literal["csv", "json"] = "csv") -> Download:
        """The rows as a file."""
        shown = await self.show(id)

        def encode() -> bytes:
            rows = [with_file_names(row, shown["downloads"]) for row in shown["rows"]]
            if format == "json":
                return msgspec.json.format(msgspec.json.encode(rows)) + b"\n"
            return csv_of([shown["columns"], *(row.values() for row in rows)])

        data = await asyncio.to_thread(encode)
        return Download(f"recipe-{id}.{format}", body_of(data), len(data))

    async def file(self, id: int, name: str) -> Download:
        """One of the files that it downloaded."""
        for body, size in self._db.rows(
            "SELECT body, size FROM recipe_files WHERE number = ? AND name = ?", id, name
        ):
            if chunks := await self._csi.bodies.open(body):
                return Download(name, chunks, size)
        raise UserError(f"Recipe {id} has no file named {name!r}.")

    @undoable
    async def delete(self, id: int) -> None:
        """Cancels a recipe, and deletes its rows and files."""
        await self._csi.jobs.delete(self._csi.jobs.get("recipe", id))

    def _name_and_place(self, spec: Spec, recipe: Recipe) -> tuple[str, bool]:
        """The place is whether it runs on this laptop even when a server is paired."""
        links = self._csi.links
        is_direct = all(links.to(url) is not links.main for url, _ in recipe.starts)
        given = ", ".join(value for values in spec.parameters.values() for value in values)
        name = (recipe.name or f"Recipe for {host_of(recipe.starts[0][0])}") + f": {given}" * bool(given)
        return name[:_NAME_CHARS], spec.from_saved or is_direct

    def _record(self, job: JobRecord) -> Record:
        spec = job.spec_as(Spec)
        return self._csi.jobs.facts_of(job) | {
            "text": spec.text,
            "parameters": spec.parameters,
            "saved": spec.from_saved,
            "is_scheduled": bool(job.is_standing),
            "row_count": self._db.value("SELECT count(*) FROM recipe_rows WHERE number = ?", job.number),
        }


def _checked(
    text: str, parameters: Parameters | None, saved: bool, limits: dict[str, float] | None
) -> tuple[Spec, Recipe]:
    lists = {name: [each] if isinstance(each, str) else each for name, each in (parameters or {}).items()}
    spec = Spec(text, lists, limits or {}, saved)
    try:
        recipe = recipe_of(spec)
    except ValueError as error:
        raise UserError(f"The recipe was not run: {error}") from None
    for url, _ in recipe.starts:
        web_url(url)
    return spec, recipe
