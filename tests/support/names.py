"""usage: names.py CHECK

Names full of control characters, quotes and markup must stay text in whatever a program writes.
"""

import csv
import io
import json
import re
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

TAILS = [
    "\nINJECTED 1", "\x1b]0;x\x07\x1b[2J\r\x7f\x9b\u202e", "'\"; touch pwned #", "$(touch pwned)`",
    "<evil/>&amp;]]>--", "\\\"} 1 {a=\"\\", ",a=b) !c\t", "%s%n\uffff",
]  # fmt: skip
CONTROLS = re.compile("[\0-\t\x0b-\x1f\x7f-\x9f\u202a-\u202e]|^INJECTED", re.MULTILINE)
DECIDE = "clquota in | cldrf | clgang | clpack | clpreempt"
PIPELINES = [
    "clprio --age 1 in | clbackfill | clbind", "clfeas in", f"{DECIDE} | clcheck", "clfrag in",
    "clscale in", "clscale in | clreport --all", "clfrag in | clreport --all", "climport in in",
    "clwhy --all in", f"{DECIDE} | clwhy --all", f"{DECIDE} | clreport --all --wide",
    "clscale in | clwhy --all", 'clwhy --node "$NODE" in', "clgen --scale 2 in",
    'cledit --survive "$KEY" in', 'cledit --drain "@name" in', 'cledit --finish "$NODE" in',
    "clreplay --log /dev/stderr in | clreport --all --by user", "clpack --fewest in",
    'clreplay in > "$NODE"; clreport -- "$NODE" "$NODE"', 'clpack -- "x$NODE"',
    'clroll --all --upgrade "@name" --surge 1 in | clwhy --all',
    "clwhen --compare --jobs @name in | clreport --all", "clwhen in | clwhy --all",
]  # fmt: skip


def records(tail: str) -> list[dict[str, Any]]:
    """Something waits for each kind of reason, so that each kind of name is told."""
    node, key, tenant, stuff = (f"={word}{tail}" for word in ("n", "k", "t", "r"))
    stuff, node = stuff.replace("/", ""), node.replace("/", "")

    def job(name: str, **keys: object) -> dict[str, Any]:
        return {"kind": "job", "name": f"-{name}{tail}", "tenant": tenant, "user": f"@u{tail}",
                "labels": {key: tail}, "requests": {"cpu": 1}, "duration": 9, "submit": 0, **keys}

    return [
        {"kind": "cluster", "topology": [key]},
        {"kind": "node", "name": node, "capacity": {"cpu": 4, stuff: 1}, "labels": {key: tail}},
        {"kind": "node", "name": f"+m{tail}", "capacity": {"cpu": 8}, "unschedulable": True},
        {"kind": "offer", "name": f"o{tail}", "capacity": {"cpu": 4}, "price": 1},
        {"kind": "tenant", "name": tenant, "quota": {"cpu": 12, stuff: 1}},
        {"kind": "limit", "name": f"l{tail}", "per": [key], "max_per_job": {"cpu": 20}},
        job("runs", node=node, requests={"cpu": 3, stuff: 1}, start=0, time_limit=20),
        job("evicts", priority=5, requests={"cpu": 2}),
        job("waits", requests={stuff: 1}, unmodelled=[tail]),
        job("wide", tasks=5, gang=f"g{tail}", within=key),
        job("large", requests={"cpu": 13}),
        job("huge", requests={"cpu": 21}),
        job("held", hold=True, **{f"odd{tail}": 1}),
        job("later", after=[f"-held{tail}", f"gone{tail}"]),
    ]


def run(command: str) -> tuple[str, str]:
    _, node, *_ = map(json.loads, Path("in").read_text().splitlines())
    script = f"NODE=$1 KEY=$2; set -o pipefail; {command}"
    ran = subprocess.run(["bash", "-c", script, "bash", node["name"], *node["labels"]],
                         capture_output=True, check=False, stdin=subprocess.DEVNULL)
    if ran.returncode > 3:
        sys.exit(f"{command}: status {ran.returncode}: {ran.stderr!r}")
    return ran.stdout.decode(), ran.stderr.decode()


def terminal() -> Iterator[str]:
    for command in PIPELINES:
        for text in run(command):
            if found := CONTROLS.search(text):
                yield f"{command}: {text[max(found.start() - 60, 0) : found.end() + 10]!r}"


def svg() -> Iterator[str]:
    for command in ("clreplay in | clplot --by user", f'{DECIDE} | clplot --title "$KEY"'):
        text = run(command)[0]
        if CONTROLS.search(text) or any("evil" in e.tag for e in ElementTree.XML(text).iter()):
            yield command


def tables() -> Iterator[str]:
    for command in (f"{DECIDE} | clreport --format csv", "clreplay in | clreport --format csv",
                    "clreport --format csv --table nodes in",
                    "clreplay --series series in > out; cat series"):
        rows = list(csv.reader(io.StringIO(run(command)[0], newline="")))
        if len(rows) < 2 or len({len(row) for row in rows}) != 1:
            yield f"{command}: the rows are not alike"
        yield from (f"{command}: a formula: {cell!r}" for row in rows for cell in row
                    if re.match(r"[=@]|[-+]\D", cell))


def metrics() -> Iterator[str]:
    label = r'[a-zA-Z_]\w*="([^"\\]|\\["\\n])*"'
    sample = re.compile(rf"# .*|[a-z_]\w*(\{{{label}(,{label})*\}})? \S+", re.ASCII)
    for command in (f"{DECIDE} | clreport --format prometheus",
                    "clreplay in | clreport --format prometheus --by user"):
        lines = run(command)[0].rstrip("\n").split("\n")
        yield from (f"{command}: {line!r}" for line in lines if not sample.fullmatch(line))


def commands() -> Iterator[str]:
    """Each command that clwhy suggests is pasted into a shell, and must work."""
    suggested = set(re.findall(r"cledit --.*", run("clwhy --all in")[0]))
    if len(suggested) < 3:
        yield f"too few commands to judge: {suggested}"
    for command in sorted(suggested):
        out, errors = run(f"cat in | {command}")
        if not out or Path("pwned").exists():
            yield f"{command!r}: {errors[-150:]!r}"


def main(check: str) -> Iterator[str]:
    for tail in TAILS:
        Path("in").write_text("".join(json.dumps(record) + "\n" for record in records(tail)))
        yield from {f.__name__: f for f in (terminal, svg, tables, metrics, commands)}[check]()


if __name__ == "__main__":
    sys.exit("\n".join(main(sys.argv[1])) or None)
