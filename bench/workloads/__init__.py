"""The workloads, in the order of the table.

To add one, write a module with a function that drives a `Rig` and a `Workload` that names its figures,
and list it here. `pages` is the smallest example.
"""

from bench.workloads import (
    busy_link,
    cuts,
    fast_link,
    first_pages,
    hits,
    idle,
    memory,
    pages,
    photos,
    releases,
    revisits,
    working_day,
    worst_links,
)

WORKLOADS = {
    workload.name: workload
    for workload in (
        revisits.WORKLOAD,
        releases.WORKLOAD,
        pages.WORKLOAD,
        first_pages.WORKLOAD,
        working_day.WORKLOAD,
        photos.WORKLOAD,
        worst_links.WORKLOAD,
        busy_link.WORKLOAD,
        cuts.DOWNLOAD,
        cuts.UPLOAD,
        idle.WORKLOAD,
        fast_link.WORKLOAD,
        hits.WORKLOAD,
        memory.WORKLOAD,
    )
}
