"""A scripted Web site that speaks HTTP/2 to those who offer it."""

import select
import ssl
import threading
from contextlib import suppress
from email.message import Message

from h2 import events
from h2.config import H2Configuration
from h2.connection import H2Connection
from h2.exceptions import H2Error
from hyperframe.frame import GoAwayFrame

from tests.support.origin import Asked, Origin

_CONFIGURATION = H2Configuration(
    client_side=False,
    header_encoding="latin-1",
    validate_outbound_headers=False,
    normalize_outbound_headers=False,
)


class Http2Origin(Origin):
    """A request's `handler` is its `Stream`. A route that returns None has dealt with that itself."""

    protocols = ("h2", "http/1.1")

    def converse(self, sock):
        _Connection(self, sock).serve()


class Stream:
    def __init__(self, connection, stream_id):
        self.connection, self.id = connection, stream_id
        self.is_reset = False

    def reset(self, code):
        self.connection.act(lambda h2: h2.reset_stream(self.id, code))

    def go_away(self, last_stream_id):
        """As servers do, it goes on answering. The library's own call would not."""
        self.connection.act(
            lambda _: self.connection.sock.sendall(GoAwayFrame(0, last_stream_id).serialize())
        )

    def reply(self, status, headers, body):
        fields = [(name.lower(), str(value)) for name, value in headers]
        self.connection.act(lambda h2: h2.send_headers(self.id, [(":status", str(status)), *fields]))
        for chunk in [body] if isinstance(body, bytes) else body:
            while chunk:
                chunk = self.connection.act(lambda h2, chunk=chunk: self._send_some(h2, chunk))
        self.connection.act(lambda h2: h2.end_stream(self.id))

    def _send_some(self, h2, chunk):
        self.connection.changed.wait_for(lambda: self.is_reset or h2.local_flow_control_window(self.id))
        if self.is_reset:
            raise ConnectionResetError
        size = min(h2.local_flow_control_window(self.id), h2.max_outbound_frame_size)
        h2.send_data(self.id, chunk[:size])
        return chunk[size:]


class _Connection:
    def __init__(self, origin, sock):
        self.sock, self.changed = sock, threading.Condition()
        self.is_deaf = False
        """Once set, it is as if the network had gone."""
        self._origin, self._h2, self._asked = origin, H2Connection(_CONFIGURATION), {}

    def act(self, action):
        with self.changed:
            result = action(self._h2)
            self.sock.sendall(self._h2.data_to_send())
            return result

    def serve(self):
        self.act(H2Connection.initiate_connection)
        with suppress(OSError, H2Error):
            while self.sock.pending() or select.select([self.sock], [], [])[0]:
                self.act(self._read)

    def _read(self, h2):
        # One thread at a time may use a TLS socket, so this one must not wait inside a read.
        self.sock.setblocking(False)
        try:
            data = self.sock.recv(65536)
        except ssl.SSLWantReadError:
            return
        finally:
            self.sock.setblocking(True)
        if not data:
            raise ConnectionResetError
        for event in () if self.is_deaf else h2.receive_data(data):
            self._take(event)
        self.changed.notify_all()

    def _take(self, event):
        if isinstance(event, events.RequestReceived):
            fields, pseudo = Message(), dict(event.headers)
            for name, value in event.headers:
                fields[name] = value
            stream = Stream(self, event.stream_id)
            self._asked[event.stream_id] = Asked(pseudo[":method"], pseudo[":path"], fields, b"", stream)
        elif isinstance(event, events.DataReceived):
            self._asked[event.stream_id].body += event.data
            self._h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
        elif isinstance(event, events.StreamEnded):
            threading.Thread(target=self._answer, args=(self._asked[event.stream_id],), daemon=True).start()
        elif isinstance(event, events.StreamReset):
            self._asked[event.stream_id].handler.is_reset = True

    def _answer(self, asked):
        with suppress(OSError, H2Error):
            if reply := self._origin.answer(asked):
                status, headers, body = reply
                fields = headers.items() if isinstance(headers, dict) else headers
                asked.handler.reply(status, fields, body.encode() if isinstance(body, str) else body)
