"""An https address for an application that speaks plain http."""

import http.client
from contextlib import closing

_PER_CONNECTION = ("connection", "content-length", "transfer-encoding", "keep-alive", "date", "server")


def put_in_front(origin, port):
    """Has the origin pass every request on to a loopback port, as a site's own front server would."""

    def forward(asked):
        fields = {name: text for name, text in asked.headers.items() if name.lower() not in _PER_CONNECTION}
        with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=120)) as connection:
            connection.request(
                asked.method, asked.target, asked.body or None, fields | {"X-Forwarded-Proto": "https"}
            )
            reply = connection.getresponse()
            kept = [each for each in reply.getheaders() if each[0].lower() not in _PER_CONNECTION]
            return reply.status, kept, reply.read()

    origin.fallback = forward
