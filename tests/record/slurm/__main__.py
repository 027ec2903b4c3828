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
    parser.add_argument("--root", type=Path, action="append", required=True,
                        help="a folder in which Slurm is installed; may repeat")
    parser.add_argument("--seed", required=True)
    parser.add_argument(
        "--parallel", type=int, default=10, help="clusters at a time, for each root"
    )
    parser.add_argument("--logs", help="keep each case's settings and logs here")
    parser.add_argument("--bin", type=Path, help="clsched's programs, for the family remedies")
    parser.add_argument("--out", required=True, metavar="FILE.jsonl.zst",
                        help="{} in it, and in --logs, stands for the name of the root")
    args = parser.parse_args()
    names = case_names(args.cases)
    shards = [names[n::args.parallel] for n in range(min(args.parallel, len(names)))]

    def record(root: Path) -> bool:
        logs = Path(args.logs.format(root.name)) if args.logs else None
        with ThreadPoolExecutor(args.parallel) as pool:
            outputs = pool.map(
                lambda shard: sandbox.run(root, logs, args.bin, args.seed, *shard), shards)
            lines = sorted("".join(outputs).splitlines(keepends=True))
        subprocess.run(["zstd", "-qf", "-12", "--long=27", "-o", args.out.format(root.name)],
                       input="".join(lines), text=True, check=True)
        print(f"{root}: {len(lines)} of {len(names)} cases recorded", file=sys.stderr)
        return len(lines) == len(names)

    # Two recordings at once would slow each other's clusters, and so change what they decide.
    with open(Path(tempfile.gettempdir(), "clsched-record.lock"), "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        with ThreadPoolExecutor(len(args.root)) as pool:
            return int(not all(list(pool.map(record, args.root))))


sys.exit(main())
