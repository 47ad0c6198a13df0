"""Every kind of job, and every call that a peer can make, by the name that it has on the wire.

Each is imported when it is first wanted, because together their libraries would slow every start.

A new kind needs these, of which `query/job.py` is a short example:

- `NAME/job.py` with `KIND`: the spec's type, and a function that takes a `Run` and returns the seconds until the
  next run, or `None`.
- Its name here, and `NAME/calls.py` if it calls peers.
- A `Receiver` in `csi/NAME/receiver.py`, listed in `csi/interceptor.py`. It turns each report and page into SQL
  statements, which are committed with its collection.
- Calls in `csi/api/NAME.py`, which use `csi.jobs.add`, `update` and `delete`, and their names in `artour/uses.py`.
"""

from functools import partial
from typing import Any

from artour_core.jobs.host import Host
from artour_core.jobs.job import Kind
from artour_core.jobs.peers import PeerCall
from artour_core.jobs.view.broker import Broker
from artour_core.jobs.view.views import Views


def kind_named(views: Views, broker: Broker, name: str) -> Kind[Any]:
    match name:
        case "package":
            from artour_core.jobs.package import job as package

            return package.KIND
        case "query":
            from artour_core.jobs.query import job as query

            return query.KIND
        case "recipe":
            from artour_core.jobs.recipe import job as recipe

            return recipe.KIND
        case "search":
            from artour_core.jobs.search import job as search

            return search.kind_for(broker)
        case "view":
            from artour_core.jobs.view import job as view

            return view.kind_for(views)
        case "watch":
            from artour_core.jobs.view.updating import update_page
            from artour_core.jobs.watch import job as watch

            return watch.kind_for(partial(update_page, views))
    raise ValueError(f"This server knows no job of the kind {name!r}. Ask its operator to upgrade it.")


def call_named(host: Host, views: Views, name: str) -> PeerCall[Any]:
    group, _, verb = name.partition(".")
    match group:
        case "query":
            from artour_core.jobs.query import calls as query

            calls = query.calls_for(host)
        case "view":
            from artour_core.jobs.view import calls as view

            calls = view.calls_for(views)
        case "watch":
            from artour_core.jobs.watch import calls as watch

            calls = watch.calls_for(host)
        case _:
            calls = {}
    if verb not in calls:
        raise ValueError(f"It knows no call named {name!r}. Its operator may need to upgrade it.")
    return calls[verb]
