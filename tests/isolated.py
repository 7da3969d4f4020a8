"""Run a command in a network namespace that has only loopback, so that Ray can reach nothing else."""

import fcntl
import os
import socket
import struct
import subprocess
import sys
from functools import cache
from pathlib import Path

_SET_FLAGS, _UP = 0x8914, 0x1


@cache
def available():
    try:
        return subprocess.run(command("-c", ""), capture_output=True).returncode == 0
    except FileNotFoundError:
        return False


def command(*python_arguments):
    return ["unshare", "-rn", sys.executable, __file__, *map(str, python_arguments)]


def listening(pid):
    """The addresses of every listening socket in that process's namespace, in the kernel's hex."""
    tables = (Path(f"/proc/{pid}/net/{name}") for name in ("tcp", "tcp6"))
    rows = [line.split() for table in tables if table.exists() for line in table.read_text().splitlines()[1:]]
    return {row[1].partition(":")[0] for row in rows if row[3] == "0A"}


def attempts_to_leave(pid):
    """How many packets in that process's namespace found no route."""
    names, counts = (line.split() for line in Path(f"/proc/{pid}/net/snmp").read_text().splitlines()[:2])
    return int(counts[names.index("OutNoRoutes")])


if __name__ == "__main__":
    with socket.socket() as handle:
        fcntl.ioctl(handle, _SET_FLAGS, struct.pack("16sH14x", b"lo", _UP))
    os.execv(sys.executable, [sys.executable, *sys.argv[1:]])
