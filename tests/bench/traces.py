"""Work that arrives over time: generated traces, and real logs made fit for the reference loop."""

import gzip
import re
import subprocess
from collections.abc import Iterator
from pathlib import Path
from random import Random

from measure import Obj, require

DAY = 86_400


def rushes(nodes: int, jobs: int) -> Iterator[Obj]:
    """Each day, ten jobs a node arrive at 105% of the cores, and then the queue drains."""
    capacity = {"cpu": 64, "memory": "256Gi"}
    yield {"kind": "node", "name": "n", "copies": nodes, "capacity": capacity}
    rng, rush, clock = Random(1), 10 * nodes, 0.0
    mean_core_seconds = 21 * 2 * 3600
    for index in range(jobs):
        gap = rng.expovariate(1.05 * 64 * nodes / mean_core_seconds)
        clock = gap + (clock if index % rush else 0)
        cpu, duration = rng.choice((2, 4, 8, 16, 32, 64)), rng.randint(60, 7140)
        yield {
            "kind": "job",
            "name": f"j{index}",
            "tenant": f"t{rng.randrange(40)}",
            "tasks": rng.choice((1, 1, 1, 1, 1, 1, 2, 8)),
            "requests": {"cpu": cpu, "memory": f"{cpu * rng.choice((1, 2, 4))}Gi"},
            "submit": index // rush * DAY + int(clock),
            "duration": duration,
            "time_limit": duration * rng.randint(1, 3) + 60,
        }


def _swf_row(name: int, submit: int, ran: int, size: int, limit: int, user: int = -1) -> str:
    return f"{name} {submit} -1 {ran} {size} -1 -1 {size} {limit} -1 1 {user}{' -1' * 6}\n"


def swf(jobs: int, speed: int = 1) -> Iterator[str]:
    """A log of 1,024 processors at 80% load, from 200 users. Speed divides its times."""
    yield "; MaxProcs: 1024\n"
    rng, clock = Random(1), 0.0
    mean_processor_seconds = 511 / 9 * 3600
    for name in range(1, jobs + 1):
        clock += rng.expovariate(0.8 * 1024 / mean_processor_seconds)
        ran = rng.randint(60, 7140)
        limit = (ran // 900 + rng.randint(1, 8)) * 900
        submit, ran, limit = int(clock) // speed, ran // speed, limit // speed
        yield _swf_row(name, submit, ran, 1 << rng.randrange(9), limit, rng.randrange(200))


def _text_of(log: Path) -> str:
    if log.suffix == ".zst":
        raw = subprocess.run(["zstd", "-dc", log], capture_output=True, check=True).stdout
    else:
        raw = gzip.decompress(log.read_bytes()) if log.suffix == ".gz" else log.read_bytes()
    return raw.decode(errors="replace")


def cleaned(log: Path, share: float) -> Iterator[str]:
    """The first share of a log's jobs, in submit order, less those with no size, time or limit."""
    text = _text_of(log)
    sizes = re.findall(r"^; MaxProcs: *(\d+)", text, re.MULTILINE)
    require(sizes, f"{log}: no MaxProcs in its header")
    machine, rows = int(sizes[0]), []
    for line in text.splitlines():
        if not line.strip() or line.startswith(";"):
            continue
        name, submit, _, ran, given, _, _, asked, limit = (int(float(f)) for f in line.split()[:9])
        if 0 < max(given, asked) <= machine and ran > 0 and limit > 0 and submit >= 0:
            rows.append((name, submit, ran, asked if asked > 0 else given, limit))
    require(rows, f"{log}: no job has a size, a run time and a limit")
    rows.sort(key=lambda row: row[1])
    yield f"; MaxProcs: {machine}\n"
    for row in rows[: max(round(len(rows) * share), 1)]:
        yield _swf_row(*row)
