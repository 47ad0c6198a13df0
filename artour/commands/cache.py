"""Commands about saved pages."""

import click

from artour.commands.common import client, print_json, print_table
from artour.commands.options import Group, data_option, json_option, refuse_together
from csi.wording import ago_text, count_text, size_text

urls_argument = click.argument("urls", metavar="URL...", nargs=-1, required=True)


@click.group(cls=Group)
@data_option
def cache() -> None:
    """Pages that are saved for reading offline."""


@cache.command("list")
@click.option("--site", default="", metavar="SITE", help="Only this site's.")
@click.option(
    "--search", default="", metavar="WORDS", help="Only those with these in their title or address."
)
@click.option("--pinned", is_flag=True, help="Only pinned ones.")
@json_option
@data_option
def list_pages(site: str, search: str, pinned: bool, as_json: bool) -> None:
    """List the saved pages, newest first."""
    pages = client().call("cache.pages", site=site, search=search, pinned=pinned)
    if as_json:
        return print_json(pages)
    rows = [
        (
            ago_text(page["saved_at"]),
            size_text(page["size"]),
            f"{page['missing']} missing" if page["missing"] else "no data" if page["lacks_data"] else "all",
            "yes" if page["is_pinned"] else "",
            page["url"],
            page["title"],
            page["note"],
        )
        for page in pages
    ]
    print_table(("SAVED", "SIZE", "EMBEDS", "PINNED", "URL", "TITLE", "NOTE"), rows, "No saved pages.")
    for each in client().call("cache.unsaved_pins", site=site) if not search else ():
        click.echo(f"Pinned, but not saved: {each['url']}. {each['note']}")


@cache.command()
@json_option
@data_option
def sites(as_json: bool) -> None:
    """List the sites that have saved pages or are kept offline."""
    found = client().call("cache.sites")
    if as_json:
        return print_json(found)
    rows = [(s["site"], s["pages"], size_text(s["size"]), "yes" if s["is_kept"] else "") for s in found]
    print_table(("SITE", "PAGES", "SIZE", "KEPT"), rows, "No saved pages.")


@cache.command()
@urls_argument
@data_option
def pin(urls: tuple[str, ...]) -> None:
    """Keep pages with their embeds. What is not saved yet is queued."""
    client().call("cache.pin", urls=urls)
    click.echo(f"Pinned {count_text(len(urls), 'page')}.")


@cache.command()
@urls_argument
@data_option
def unpin(urls: tuple[str, ...]) -> None:
    """Let pages be evicted again."""
    client().call("cache.unpin", urls=urls)
    click.echo(f"Unpinned {count_text(len(urls), 'page')}.")


@cache.command()
@click.argument("urls", metavar="[URL]...", nargs=-1)
@click.option("--site", default="", metavar="SITE", help="All of this site's pages.")
@data_option
def refresh(urls: tuple[str, ...], site: str) -> None:
    """Queue a refresh of some saved pages, or of all."""
    refuse_together("URLS", "--site")
    count = client().call("cache.refresh", urls=urls or None, site=site)
    click.echo(f"Queued a refresh of {count_text(count, 'page')}.")


@cache.command()
@urls_argument
@data_option
def delete(urls: tuple[str, ...]) -> None:
    """Delete saved pages, with the embeds that no other page has."""
    client().call("cache.delete", urls=urls)
    click.echo(f"Deleted {count_text(len(urls), 'page')}.")


@cache.command()
@click.argument("site")
@data_option
def forget(site: str) -> None:
    """Delete all that is saved of a site. Results in the queue and packages stay."""
    gone = client().call("cache.forget", site=site)
    click.echo(f"Forgot {gone['site']}, and deleted {count_text(gone['pages'], 'saved page')}.")
    if gone["left"]:
        click.echo(f"Packages or the queue still keep {count_text(gone['left'], 'page')} of it.")


@cache.command()
@click.argument("site")
@click.option("--stop", is_flag=True, help="Stop keeping it, and take its no-store pages off the disk.")
@data_option
def keep(site: str, stop: bool) -> None:
    """Keep a site offline: save all that you visit there, even signed-in pages and forms."""
    site = client().call("cache.keep", site=site, is_kept=not stop)
    click.echo(f"{site} is no longer kept." if stop else f"What you visit on {site} is now kept offline.")
