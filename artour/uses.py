"""What each call does where a CSI has no data yet. One that is not named here is refused there."""

from artour.data import Use

SETTING_UP = {
    *("blocks.add", "blocks.allow", "profiles.add", "profiles.set", "profiles.use", "settings.change"),
    *("cache.keep", "cache.pin", "forms.queue_scripts", "queue.add", "queue.configure"),
    *("people.add", "people.password", "link.pair", "link.set_mode"),
    *("package.add", "package.import_file", "package.mark_links", "package.record"),
    *("query.run", "recipe.readable", "recipe.run", "watch.add"),
}
LISTING = {
    *("blocks.status", "link.status", "meter.report", "profiles.all", "settings.show", "sync.progress"),
    *(
        "people.all",
        "people.me",
        "ship.packages",
        "cache.pages",
        "cache.sites",
        "forms.script_sites",
        "search.saved",
    ),
    *("queue.describe", "queue.entries", "queue.find", "queue.summary"),
    *("package.all", "query.all", "query.write", "recipe.all", "watch.all", "watch.history"),
}


def use_of(call: str) -> Use:
    if call in SETTING_UP:
        return "sets up"
    return "lists" if call in LISTING else "needs data"
