"""Private namespaces for Slurm: loopback only, made-up users, and nothing outlives the run."""

import os
import socket
import subprocess
from pathlib import Path

USERS = {f"u{n}": 2000 + n for n in range(1, 9)}
HOST = "head"
SCRATCH, LOGS = Path("/tmp"), Path("/srv")
# Nodes must seem to have booted long ago, or a clock jump reads as a reboot.
UNSHARE = "unshare --net --uts --ipc --time --boottime 8000000 --pid --mount --kill-child"
ENTER = """set -e
root=$1 recorder=$2 logs=$3 programs=$4; shift 4
mount --rbind "$root" "$root"
mount -t proc proc "$root/proc"
mount --rbind /dev "$root/dev"
mount --rbind /sys "$root/sys"
mount --bind "$recorder" "$root/mnt"
if [ -n "$logs" ]; then mount --bind "$logs" "$root/srv"; else mount -t tmpfs logs "$root/srv"; fi
[ -z "$programs" ] || mount --bind "$programs" "$root/opt"
exec chroot "$root" /usr/bin/python3 -B /mnt/worker.py "$@"
"""


def run(root: Path, logs: Path | None, programs: Path | None, *arguments: str) -> str:
    """Runs worker.py in that root, as pid 1 of new namespaces, and returns its output."""
    if logs:
        logs.mkdir(parents=True, exist_ok=True)
    command = [*UNSHARE.split(), "sh", "-c", ENTER, "sh", str(root),
               str(Path(__file__).resolve().parent), str(logs or ""), str(programs or ""),
               *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False).stdout


def prepare() -> None:
    """The first call of the worker."""
    if os.getpid() != 1:
        raise SystemExit("start this through __main__.py")
    socket.sethostname(HOST)
    subprocess.check_call(["ip", "link", "set", "lo", "up"])
    # Slurm resolves with AI_ADDRCONFIG, which fails while 127.0.0.1 is the only address.
    subprocess.check_call(["ip", "address", "add", "127.0.0.2/8", "dev", "lo"])
    for private in (SCRATCH, "/dev/shm", "/run"):
        subprocess.check_call(["mount", "-t", "tmpfs", "scratch", private])
    ids = {"root": 0, **USERS}
    (SCRATCH / "hosts").write_text(f"127.0.0.1 {HOST} localhost\n")
    (SCRATCH / "group").write_text("".join(f"{u}:x:{i}:\n" for u, i in ids.items()))
    (SCRATCH / "passwd").write_text(
        "".join(f"{u}:x:{i}:{i}::/home/{u}:/bin/sh\n" for u, i in ids.items()))
    for user, uid in USERS.items():
        home = SCRATCH / "home" / user
        home.mkdir(parents=True)
        (home / "job.sh").write_text('#!/bin/sh\nunset LD_PRELOAD\nexec sleep "${1:-3600}"\n')
        os.chown(home, uid, uid)
    for target in ("/etc/hosts", "/etc/group", "/etc/passwd", "/home"):
        subprocess.check_call(["mount", "--bind", SCRATCH / Path(target).name, target])
