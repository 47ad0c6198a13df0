"""The artour command, in a world where the tests' names lead to loopback and no other name exists."""

import json
import os
import signal
import socket
from ipaddress import ip_address

from artour.cli import main
from ssi.origins import network
from tests.support import windows_rules

# Lets a test stand up a site on ports 80 and 443 without being root.
PORTS = json.loads(os.environ.get("ARTOUR_TEST_PORTS", "{}"))


async def look_up(host, port):
    print(f"look-up of {host}", flush=True)
    try:
        address = str(ip_address(host))
    except ValueError:
        if not f".{host}".rstrip(".").endswith((".test", ".localhost", ".example.com")) or host.startswith(
            "unknown."
        ):
            raise socket.gaierror(socket.EAI_NONAME, "Name or service not known") from None
        address = "127.0.0.1"
    return socket.getaddrinfo(address, PORTS.get(str(port), port), type=socket.SOCK_STREAM)


network.look_up = look_up
os.environ.setdefault("ARTOUR_LOG_DETAILS", "1")
if __name__ == "__main__":
    # The tests may be running under nohup, which a process inherits.
    signal.signal(signal.SIGHUP, signal.SIG_DFL)
    windows_rules.enforce_if_asked()
    main()
