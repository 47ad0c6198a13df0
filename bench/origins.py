"""The sites of a trial, behind one well-tuned nginx: HTTP/2, TLS 1.3, brotli 6 and gzip 6.

Every contender meets the same content and the same cache headers. Documents are revalidated on each
visit and other files are fresh for a day, while an application's own headers pass through unchanged.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bench.certificates import Authority
from bench.link.network import WIRED_ADDRESS
from bench.machine import Machine

BROTLI_MODULE = "/usr/lib/nginx/modules/ngx_http_brotli_filter_module.so"
TEXT_TYPES = """text/css text/plain text/javascript application/javascript application/x-javascript application/json
    image/svg+xml font/ttf font/otf"""


@dataclass(frozen=True)
class Site:
    host: str
    locations: str  # In nginx's language.


def files(host: str, root: Path, *, missing_is_empty: bool = False) -> Site:
    """`missing_is_empty` is for pages saved without their embeds, which a return visit would have cached."""
    missing = "error_page 404 = @empty;" if missing_is_empty else ""
    return Site(
        host,
        f"""root "{root}";
        add_header Cache-Control $freshness;
        location / {{ dav_methods PUT; log_not_found off; {missing} }}
        location @empty {{ add_header Cache-Control max-age=86400; return 200 ""; }}""",
    )


def application(host: str, port: int, static: Mapping[str, Path]) -> Site:
    """`static` has the folders that nginx serves by itself, as in production, by the start of their paths."""
    aliases = "".join(
        f'location {start} {{ alias "{folder}/"; add_header Cache-Control $freshness; }}'
        for start, folder in static.items()
    )
    return Site(
        host,
        f"""{aliases}
        location / {{
            proxy_pass http://127.0.0.1:{port};
            proxy_set_header Host $host;
            proxy_set_header X-Forwarded-Proto $scheme;
            proxy_set_header Accept-Encoding "";
        }}""",
    )


def serve(wired: Machine, sites: Sequence[Site]) -> Path:
    """Starts nginx, and gives the file of the authority that signed its certificates."""
    authority = Authority(wired.folder)
    servers = "\n".join(_server(site, authority.issue(site.host)) for site in sites)
    temporary = "".join(
        f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    )
    settings = wired.folder / "nginx.conf"
    settings.write_text(f"""
        load_module {BROTLI_MODULE};
        daemon off; user root; pid nginx.pid; error_log stderr;
        events {{}}
        http {{
            include /etc/nginx/mime.types;
            default_type application/octet-stream;
            charset utf-8; charset_types {TEXT_TYPES};
            access_log access.log; {temporary}
            client_max_body_size 0;
            # Recorded sites have long names, addresses and header fields.
            server_names_hash_bucket_size 256; large_client_header_buffers 4 32k;
            proxy_buffer_size 32k; proxy_buffers 8 32k;
            # No time-out of the server's may decide a trial on a slow link.
            keepalive_timeout 1h; send_timeout 1h; client_header_timeout 1h; client_body_timeout 1h;
            ssl_protocols TLSv1.3;
            # Small records let the browser start on a page before 16 kB of it have crossed.
            ssl_buffer_size 4k;
            brotli on; brotli_comp_level 6; brotli_types {TEXT_TYPES};
            gzip on; gzip_comp_level 6; gzip_types {TEXT_TYPES};
            gzip_vary on; gzip_proxied any; gzip_http_version 1.0;
            map $uri $freshness {{ ~\\.(html|json)$ no-cache; default max-age=86400; }}
            {servers}
        }}""")
    wired.namespace.resolve(site.host for site in sites)
    wired.start("nginx", "nginx", "-p", wired.folder, "-c", settings, listens=(WIRED_ADDRESS, 443))
    return authority.file


def _server(site: Site, certificate: Path) -> str:
    return f"""server {{
        listen {WIRED_ADDRESS}:80; listen {WIRED_ADDRESS}:443 ssl http2;
        server_name {site.host};
        ssl_certificate "{certificate}"; ssl_certificate_key "{certificate}";
        {site.locations}
    }}"""
