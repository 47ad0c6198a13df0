"""The link between a CSI and its SSI, as a TCP relay that a test can count, slow, stall and cut."""

import socket
import threading
import time
from contextlib import suppress


class Relay:
    def __init__(self, target_port):
        self.target_port = target_port
        self.up_bytes = self.down_bytes = self.connections = 0
        self.bytes_per_s = None
        self.cut_every_bytes = None
        """Breaks each connection after it has carried this much."""
        self.source_address = "127.0.0.1"
        """What the SSI sees the CSI's address as."""
        self._is_cut = False
        self._flowing = threading.Event()
        self._flowing.set()
        self._sockets = set()
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 32768)
        self.port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()

    @property
    def total_bytes(self):
        return self.up_bytes + self.down_bytes

    def cut(self):
        """Breaks the connection, and refuses new ones until `restore`."""
        self._is_cut = True
        self.break_connections()

    def stall(self):
        """Passes nothing and says nothing, as a link that is gone does."""
        self._flowing.clear()

    def restore(self):
        self._is_cut = False
        self._flowing.set()

    def break_connections(self):
        for sock in list(self._sockets):
            _shut(sock)

    def close(self):
        self.cut()
        self._flowing.set()
        _shut(self._listener)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                near, far = self._listener.accept()[0], socket.socket()
                far.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 32768)
                self._sockets |= {near, far}
                # In this order, since a test changes the address before it restores the link.
                is_cut = self._is_cut
                far.bind((self.source_address, 0))
                if is_cut or far.connect_ex(("127.0.0.1", self.target_port)):
                    self._sockets -= {near, far}
                    near.close()
                    far.close()
                    continue
                self.connections += 1
                # Both before either pump starts, since a pump may close its socket at once.
                for sock in (near, far):
                    sock.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                for way in ((near, far, "up_bytes"), (far, near, "down_bytes")):
                    threading.Thread(target=self._pump, args=way, daemon=True).start()

    def _pump(self, source, sink, counter):
        carried = 0
        with suppress(OSError):
            while data := source.recv(2048 if self.bytes_per_s else 65536):
                self._flowing.wait()
                if self.bytes_per_s:
                    time.sleep(len(data) / self.bytes_per_s)
                setattr(self, counter, getattr(self, counter) + len(data))
                sink.sendall(data)
                carried += len(data)
                if self.cut_every_bytes and carried >= self.cut_every_bytes:
                    break
        _shut(sink)
        _shut(source)
        self._sockets.discard(source)
        source.close()


def _shut(sock):
    with suppress(OSError):
        sock.shutdown(socket.SHUT_RDWR)
