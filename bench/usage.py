"""What a process and its children have used, by the kernel's own count."""

import os
import re
from pathlib import Path

MB = 1_000_000


def cpu_s(pid: int) -> float:
    stats = [(folder / "stat").read_text().rpartition(")")[2].split() for folder in _family(pid)]
    return sum(int(ticks) for stat in stats for ticks in stat[11:15]) / os.sysconf("SC_CLK_TCK")


def own_cpu_s(pid: int) -> float:
    """Without its children."""
    stat = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, stat[11:13])) / os.sysconf("SC_CLK_TCK")


def peak_mb(pid: int) -> float:
    """The sum of each one's high-water mark of resident memory."""
    statuses = "".join((folder / "status").read_text() for folder in _family(pid))
    return 1024 * sum(map(int, re.findall(r"VmHWM:\s+(\d+)", statuses))) / MB


def _family(pid: int) -> list[Path]:
    children = [
        each
        for task in Path(f"/proc/{pid}/task").iterdir()
        for each in (task / "children").read_text().split()
    ]
    return [Path(f"/proc/{each}") for each in (pid, *children)]
