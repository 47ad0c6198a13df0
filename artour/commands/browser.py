"""The command that opens a browser."""

import click

from artour.commands.common import client
from artour.commands.options import Command, data_option
from csi.errors import UserError


@click.command(cls=Command)
@click.argument("words", nargs=-1, metavar="[URL] [-- BROWSER FLAGS]")
@click.option(
    "--browser", "wanted", metavar="NAME", help="chromium, chrome, edge, firefox, or a program's path."
)
@data_option
def browser(words: tuple[str, ...], wanted: str | None) -> None:
    """Open a browser profile of its own that uses the proxy and trusts its certificate."""
    from artour.browsers import chromium, finding, firefox, opening
    from csi.proxy.authority import certificate_pem
    from csi.settings import OWN_HOST

    data = client().data
    if not (proxy := client().call("link.status")["proxy"]):
        raise UserError(
            f"The CSI of {data.path} is not running. Start it with `artour` in another terminal, then run this again."
        )
    found, authority_pem = finding.find(wanted), certificate_pem(data.csi).decode()
    profile = data.browsers / found.name
    profile.mkdir(mode=0o700, parents=True, exist_ok=True)
    if found.name != "firefox":
        arguments = chromium.prepare(profile, proxy, authority_pem)
    else:
        arguments = firefox.prepare(profile, proxy)
        if not firefox.trust(profile, authority_pem):
            file = profile.parent / "artour-ca.pem"
            file.write_text(authority_pem)
            click.echo(
                "NSS's certutil is missing (Debian: libnss3-tools, Homebrew: nss), so https needs one step from "
                "you, once. In Firefox open Settings > Privacy & Security > View Certificates > Authorities > "
                f"Import, choose {file}, and let it identify websites."
            )
    has_url = any(not word.startswith("-") for word in words)
    arguments += words if has_url else [*words, f"http://{OWN_HOST}/"]
    process_id = opening.start(found, arguments, profile.with_suffix(".log"))
    click.echo(
        f"Opened {found.name}{f' (process {process_id})' if process_id else ''}. Its profile is {profile}."
    )
