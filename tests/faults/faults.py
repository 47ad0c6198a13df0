"""A pair, and what can go wrong with it. Each fault is a context that ends when its cause does."""

import os
import resource
import shutil
import struct
import sys
from contextlib import contextmanager, suppress
from itertools import product

from artour import Client
from tests.support.processes import Csi, Ssi
from tests.support.relay import Relay

DAY_S = 86400


class _RunningOnly(Client):
    def _call_stopped(self, *_):
        """Opening the store from this process would keep the CSI from starting again."""
        raise ConnectionRefusedError


class Rig:
    def __init__(self, folder, authority, random, disks=None):
        """`disks` holds two small file systems, csi and ssi, which may be filled. Otherwise a size limit stands in."""
        self.random, self._folder, self._has_disks = random, folder, bool(disks)
        for name in ("csi", "ssi") if disks else ():
            (folder / name).symlink_to(disks / name)
        self.ssi = Ssi(folder / "ssi", authority, min_watch_interval="1s")
        self.csi = Csi(folder / "csi", authority)
        self.ends = self.csi, self.ssi
        self.call = _RunningOnly(self.csi.data).call
        self._spoiled = []
        """The laptop's files that were damaged or deleted, as they were. The SSI's excuse no loss."""
        self._paths = [Relay(self.ssi.port)]
        self.link = Relay(self._paths[0].port)

    def start(self):
        for end in self.ends:
            self._clock_of(end).write_bytes(struct.pack("d", 0))
            end.program = ("env", f"ARTOUR_TEST_CLOCK={self._clock_of(end)}", sys.executable)
            end.program += ("-m", "tests.faults.launcher")
            end.launch()
        for end in self.ends:
            end.wait_until_started()
        self._pair()

    def close(self):
        for end in self.ends:
            end.kill()
        for relay in self.link, *self._paths:
            relay.close()
        for file in self._spoiled:
            file.close()

    def has_spoiled(self, body):
        """A file that was still arriving has no name yet, so each is known by how it starts."""
        return any(os.pread(file.fileno(), 40, 0) == body[:40] for file in self._spoiled)

    @contextmanager
    def killed_csi(self):
        self.csi.kill()
        self.csi.start()
        yield

    @contextmanager
    def killed_ssi(self):
        self.ssi.kill()
        self.ssi.start()
        yield

    @contextmanager
    def lost_ssi_data(self):
        """Its devices go with the rest, so pairing again is the one help that the soak gives."""
        self.ssi.kill()
        shutil.rmtree(self.ssi.data / "ssi")
        self.ssi.start()
        self._pair()
        yield

    @contextmanager
    def cut(self):
        self.link.cut()
        yield
        self.link.restore()

    @contextmanager
    def stall(self):
        self.link.stall()
        yield
        self.link.restore()

    @contextmanager
    def changed_address(self):
        """The SSI is left with a connection that is silent for good."""
        self._paths[-1].stall()
        self._paths.append(Relay(self.ssi.port))
        self.link.target_port = self._paths[-1].port
        yield
        self.link.break_connections()

    @contextmanager
    def clock_jump(self):
        for end in self.ends:
            offset_s = self.random.choice((-400, -1, 0, 1, 400)) * DAY_S + self.random.uniform(-3600, 3600)
            with self._clock_of(end).open("r+b") as file:
                file.write(struct.pack("d", offset_s))
        yield

    def full_csi_disk(self):
        return self._full_disk(self.csi)

    def full_ssi_disk(self):
        return self._full_disk(self.ssi)

    @contextmanager
    def damaged_files(self):
        for path in self._body_files():
            with suppress(FileNotFoundError):
                data = bytearray(path.read_bytes() or b"?")
                data[self.random.randrange(len(data))] ^= 1
                path.with_name("damaged").write_bytes(data)
                path.with_name("damaged").replace(path)
        yield

    @contextmanager
    def deleted_files(self):
        for path in self._body_files():
            path.unlink(missing_ok=True)
        yield

    def _body_files(self):
        """The newest at each end, which are the likeliest to be needed yet."""
        for end, folder in product(self.ends, ("bodies", "partial")):
            ages = {}
            for path in (end.data / end.data.name / folder).iterdir():
                with suppress(FileNotFoundError):
                    ages[path] = path.stat().st_mtime
            for path in sorted(ages, key=ages.get)[-2:]:
                with suppress(FileNotFoundError):
                    if end is self.csi:
                        self._spoiled.append(path.open("rb"))
                yield path

    @contextmanager
    def _full_disk(self, end):
        if self._has_disks:
            with (end.data / "filler").open("wb", buffering=0) as filler, suppress(OSError):
                os.posix_fallocate(filler.fileno(), 0, shutil.disk_usage(end.data).free - 100_000)
            yield
            (end.data / "filler").unlink()
        else:
            # The log must still grow, to show a traceback.
            limit, unlimited = len(end.log) + 50_000, resource.RLIM_INFINITY
            resource.prlimit(end.process.pid, resource.RLIMIT_FSIZE, (limit, unlimited))
            yield
            resource.prlimit(end.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))

    def _pair(self):
        self.call("link.pair", invite=self.ssi.invite("laptop", self.link.port))

    def _clock_of(self, end):
        return end.data.with_suffix(".clock")


OF_THE_LINK = (Rig.cut, Rig.stall, Rig.changed_address)
OF_THE_MACHINES = (
    *(Rig.killed_csi, Rig.killed_ssi, Rig.lost_ssi_data, Rig.clock_jump),
    *(Rig.full_csi_disk, Rig.full_ssi_disk, Rig.damaged_files, Rig.deleted_files),
)
