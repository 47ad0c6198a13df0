"""The workloads.

To add one, write a module here with a function that drives a `Rig` and a `Workload` that names its figures.
`pages` is the smallest example.
"""

import importlib
import pkgutil

from bench.workload import Workload

_HEADLINES = ("sites", "revisits", "releases", "pages", "first_pages", "working_day", "photos")
_NAMES = dict.fromkeys([*_HEADLINES, *(info.name for info in pkgutil.iter_modules(__path__))])

WORKLOADS = {
    value.name: value
    for name in _NAMES
    for value in vars(importlib.import_module(f"{__name__}.{name}")).values()
    if isinstance(value, Workload)
}
