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
    "CPU=1,Mem=0.25G,GRES/gpu=16", "bf_continue,bf_window=1440",
]  # fmt: skip
COMMANDS = [
    "-J a -N 2 --mem=4G --gres=gpu:a100:2 -t 1:00:00 -w n[01-02,04] --array=1-9%2",
    "-p main job.sh\n#!/bin/sh\n#SBATCH --ntasks=4 -c2 --dependency=afterok:1\n#SBATCH hetjob\n",
    "clprio --age 1 | clpack --jobs '@tenant in (a,b)' --score=frag | jq -c \". + {}\"",
]
PIPELINES = [
    "clfeas | clpack", "cldrf | clgang | clpack | clpreempt", "clprio --age 1 | clbackfill",
    "clquota | clpack --like kube | clpreempt --like kube", "clpack --score frag | clfrag",
    "clprio --like slurm | clbackfill --like slurm", "clpack --fewest", "clscale | clpack",
]  # fmt: skip
TABLES = [
    "--map name=a,submit=b,duration=c,requests.cpu=d\na;b;c;d\nx;1;2,5;3\n",
    "--columns JobID,Submit,Start,End,NCPUS\n1|2025-03-03T10:00:00|Unknown|Unknown|4\n",
]


def cases() -> Iterator[tuple[bytes, list[bytes]]]:
    """The input of each transcript case, and its commands."""
    for path in sorted(ROOT.glob("tests/cases/*.txt")):
        for case in path.read_bytes().split(b"\n== "):
            yield (b"".join(re.findall(rb"^< ?(.*\n)", case + b"\n", re.MULTILINE)),
                   re.findall(rb"^\$ (.*)", case, re.MULTILINE))


def pipelines() -> Iterator[bytes]:
    """Each case under its own stages and edits, and each example under the usual ones."""
    for text, commands in cases():
        for command in commands[:4] if text else []:
            steps = [re.sub(rb" (in|--check)\b", b"", step) for step in command.split(b" | ")
                     if re.match(rb"cl(?!import|why|report|plot|check|gen|replay|bind)", step)]
            cycle = re.search(rb"--cycle '(.*?)'", command)
            yield (cycle[1] if cycle else b" | ".join(steps) or b"clpack") + b"\n" + text
    for path in sorted([*ROOT.glob("examples/*.jsonl"), *ROOT.glob("tests/data/records/*")]):
        yield from (f"{line}\n".encode() + path.read_bytes() for line in PIPELINES)


def samples() -> Iterator[bytes]:
    """The start of each data file, and the input of each transcript case."""
    for path in sorted([*ROOT.glob("tests/data/**/*"), *ROOT.glob("examples/**/*")]):
        if path.suffix == ".zst":
            yield subprocess.run(["zstd", "-dc", path], capture_output=True, check=True).stdout
        elif path.is_file():
            yield path.read_bytes()
    yield from (text for text, _ in cases())


def pieces(sample: bytes) -> list[bytes]:
    """A large Kubernetes list gives one item of each kind; other text is cut at a line's end."""
    if len(sample) > LONGEST and sample.startswith(b"{\n") and b'"items"' in sample[:100]:
        items = {item.get("kind"): item for item in json.loads(sample)["items"]}
        return [json.dumps(item).encode() for item in items.values()]
    return [sample[: sample.rfind(b"\n", 0, LONGEST) + 1]]


def seeds(target: str) -> list[bytes]:
    if target == "stages":
        return list(pipelines())
    if target == "commands":
        return [command.encode() for command in COMMANDS]
    if target == "words":
        return [word.encode() for word in WORDS]
    texts = [piece for sample in samples() for piece in pieces(sample) if piece]
    if target == "memo":
        return [line for text in texts for line in text.splitlines()[:3] if line.startswith(b"{")]
    first = texts[-1]
    packed = subprocess.run(["zstd", "-c"], input=first, capture_output=True, check=True).stdout
    texts += [table.encode() for table in TABLES]
    return [*texts, packed, gzip.compress(first, mtime=0), first.decode().encode("utf-16")]


if __name__ == "__main__":
    folder = Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    for number, seed in enumerate(dict.fromkeys(seeds(sys.argv[1]))):
        (folder / f"seed-{number}").write_bytes(seed)
