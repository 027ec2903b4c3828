"""Fill a folder with seeds for one fuzz target, from the tests' own data and transcripts."""

import gzip
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
LONGEST = 8192
WORDS = [
    "16Gi", "1.5e3", "16 GB", "2025-03-03T10:00:00.5+01:00", "03/Mar/2025 10:00", "1-12:00:00",
    "1h30m", "+02:00", "zone in (a,b),!spot,gen>4", "key=value:NoSchedule", "[::1]:53/UDP",
]  # fmt: skip
COMMANDS = [
    "-J a -N 2 --mem=4G --gres=gpu:a100:2 -t 1:00:00 -w n[01-02,04] --array=1-9%2",
    "-p main job.sh\n#!/bin/sh\n#SBATCH --ntasks=4 -c2 --dependency=afterok:1\n#SBATCH hetjob\n",
    "clprio --age 1 | clpack --jobs '@tenant in (a,b)' --score=frag | jq -c \". + {}\"",
]


def samples() -> Iterator[bytes]:
    """The start of each data file, and the input of each transcript case."""
    for path in sorted([*ROOT.glob("tests/data/**/*"), *ROOT.glob("examples/**/*")]):
        if path.suffix == ".zst":
            yield subprocess.run(["zstd", "-dc", path], capture_output=True, check=True).stdout
        elif path.is_file():
            yield path.read_bytes()
    for path in sorted(ROOT.glob("tests/cases/*.txt")):
        for case in path.read_bytes().split(b"\n== "):
            yield b"".join(re.findall(rb"^< ?(.*\n)", case + b"\n", re.MULTILINE))


def pieces(sample: bytes) -> list[bytes]:
    """A large Kubernetes list gives one item of each kind; other text is cut at a line's end."""
    if len(sample) > LONGEST and sample.startswith(b"{\n") and b'"items"' in sample[:100]:
        items = {item.get("kind"): item for item in json.loads(sample)["items"]}
        return [json.dumps(item).encode() for item in items.values()]
    return [sample[: sample.rfind(b"\n", 0, LONGEST) + 1]]


def seeds(target: str) -> list[bytes]:
    if target in ("words", "commands"):
        return [word.encode() for word in (WORDS if target == "words" else COMMANDS)]
    texts = [piece for sample in samples() for piece in pieces(sample) if piece]
    if target == "memo":
        return [line for text in texts for line in text.splitlines()[:3] if line.startswith(b"{")]
    first = texts[-1]
    packed = subprocess.run(["zstd", "-c"], input=first, capture_output=True, check=True).stdout
    return [*texts, packed, gzip.compress(first, mtime=0), first.decode().encode("utf-16")]


if __name__ == "__main__":
    folder = Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(dict.fromkeys(seeds(sys.argv[1]))):
        (folder / f"seed-{number}").write_bytes(seed)
