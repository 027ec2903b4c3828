"""Records what a real Slurm decides. See README.md."""

import argparse
import fcntl
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import sandbox


def case_names(words: list[str]) -> list[str]:
    """backfill:3 stands for backfill-000 to backfill-002."""
    names = []
    for word in words:
        family, _, count = word.partition(":")
        names += [f"{family}-{n:03}" for n in range(int(count))] if count else [word]
    return names


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="+", metavar="FAMILY:COUNT|CASE")
    parser.add_argument("--root", default="/", help="a folder in which Slurm is installed")
    parser.add_argument("--seed", required=True)
    parser.add_argument("--parallel", type=int, default=10, help="clusters at a time")
    parser.add_argument("--logs", type=Path, help="keep each case's settings and logs here")
    parser.add_argument("--out", required=True, metavar="FILE.jsonl.zst")
    args = parser.parse_args()
    names = case_names(args.cases)
    shards = [names[n::args.parallel] for n in range(min(args.parallel, len(names)))]

    def record(shard: list[str]) -> str:
        return sandbox.run(Path(args.root), args.logs, args.seed, *shard)

    # Two recordings at once would slow each other's clusters, and so change what they decide.
    with open(Path(tempfile.gettempdir(), "clsched-record.lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with ThreadPoolExecutor(args.parallel) as pool:
            lines = sorted("".join(pool.map(record, shards)).splitlines(keepends=True))
    subprocess.run(["zstd", "-qf", "-15", "--long=27", "-o", args.out], input="".join(lines),
                   text=True, check=True)
    print(f"{len(lines)} of {len(names)} cases recorded", file=sys.stderr)
    return int(len(lines) != len(names))


sys.exit(main())
