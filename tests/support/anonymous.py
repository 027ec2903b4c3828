#!/usr/bin/env python3
"""Checks that cledit --anonymise changes no decision and keeps no name.

Usage: anonymous.py EVERY FILE...

A FILE is a recording, of which each EVERYth case is tried, or any input to climport.
"""

import json
import re
import subprocess
import sys
import tempfile
from datetime import datetime
from pathlib import Path

KUBE = ["clfeas --all --like kube", "clpack --like kube | clpreempt --like kube", "clroll",
        "clscale"]
KUEUE = ["clquota --like kueue | clpack --like kueue | clpreempt --like kueue"]
SLURM = ["clprio --like slurm | clbackfill --like slurm", "clpreempt --like slurm", "clquota"]
NATIVE = ["cldrf | clgang | clpack | clpreempt", "clscale --down", "clreplay"]
NAMING = {"name", "user", "namespace", "tenant", "labels", "images", "owner", "held_by", "driver"}
PUBLIC = re.compile(
    r"cpu|gpu|memory|pods|nodes|billing|license|default(-scheduler)?|root|normal|true|false|account|qos"
    r"|partition|reservation|array|feature|queue|gpu_type|switch\d?|block\d?|model|class|clsched"
    r"|refused|namespaceSelector|shard|mps|deny_on_limit|[A-Z]\w+|.*\.(io|sh|com)|hostname|zone"
    r"|region|arch|os|linux|amd64|arm64|instance-type|gpu.product|pod-(name|index)|\dg\.\d+gb|\d+"
    r"|(ephemeral-storage|nodepool|capacity-type|spot|on-demand|[a-z]\d\w*\.\w+)"
)


def shell(command, stream=""):
    done = subprocess.run(["bash", "-c", command], input=stream, text=True, capture_output=True,
                          check=False)
    return done.returncode, done.stdout


def strings(value, wanted=False):
    """The names in a record; with wanted, all its texts but for the keys of its own."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield from member if key == "labels" else ()
            yield from strings(member, wanted or key in NAMING)
    elif isinstance(value, list):
        for item in value:
            yield from strings(item, wanted)
    elif isinstance(value, str) and wanted:
        yield value


def words(records, everything):
    texts = (text for record in records for text in strings(record, everything))
    return {word for text in texts for word in re.split(r"[/,:=+#@|&*()\[\]; !<>]", text)}


def parse(stream):
    return [json.loads(line) for line in stream.splitlines()]


def seconds(time):
    return datetime.fromisoformat(time).timestamp() if isinstance(time, str) else time


def decisions(stream):
    """With each name as its record's place in the stream."""
    records = parse(stream)
    jobs, nodes = ([each for each in records if each["kind"] == kind] for kind in ("job", "node"))
    job_at, node_at = ({each["name"]: i for i, each in enumerate(its)} for its in (jobs, nodes))

    def places(placement):
        return [(node_at.get(each["node"]), each.get("tasks", 1), each.get("devices"),
                 len(each.get("claims", []))) for each in placement or []]

    def decision(job):
        plan = job.get("plan", {})
        if "node" in job:
            job["placement"] = [{"node": job["node"], "tasks": job.get("tasks", 1)}]
        return (job.get("reason"), job.get("rank"), seconds(job.get("start")), job.get("end"),
                job.get("state", "running" if job.get("placement") else "queued"),
                places(job.get("placement")), places(plan.get("placement")), plan.get("start"),
                [job_at.get(name) for name in plan.get("victims", [])],
                [node_at[name] for name in job.get("clfeas", {}).get("nodes", [])],
                job.get("clprio", {}).get("priority"),
                re.split("[ ,]", job.get("scheduler_reason", {}).get("slurm", ""))[0])

    return len(nodes), [decision(job) for job in jobs]


def check(name, stream, pipelines):
    status, renamed = shell("cledit --anonymise", stream)
    if status:
        return [f"{name}: cledit fails"]
    kept = [each for each in parse(stream) if each["kind"] not in ("summary", "kube_object")]
    others = [each for each in parse(renamed) if each["kind"] != "summary"]
    leaks = {word for word in words(kept, False) & words(others, False)
             if word and not PUBLIC.fullmatch(word) and not re.fullmatch(r"n\d+", word)}
    faults = [f"{name}: {sorted(leaks)} leak"] if leaks else []
    for pipeline in pipelines:
        command = pipeline if pipeline == "clreplay" else f"{pipeline} --check"
        (before, ours), (after, theirs) = shell(command, stream), shell(command, renamed)
        if before != after or decisions(ours) != decisions(theirs):
            faults.append(f"{name}: {pipeline} differs")
    return faults


def imported(texts, options=""):
    with tempfile.TemporaryDirectory() as folder:
        for number, text in enumerate(texts):
            Path(folder, f"{number:02}").write_text(text)
        return shell(f"climport {options} {folder}/*")[1]


def inputs(path, every):
    if not path.endswith(".jsonl.zst"):
        yield path, shell(f"climport {path}")[1], NATIVE + KUBE[:2] + SLURM[:1]
        return
    for line in shell(f"zstd -dc {path}")[1].splitlines()[::every]:
        case = json.loads(line)
        if "inputs" in case:
            now = f"--now {case['now']}" if "now" in case else ""
            yield case["case"], imported(["".join(case["inputs"].values())], now), SLURM
        else:
            parts = [json.dumps(case[key]) for key in ("snapshot", "manifest") if case.get(key)]
            yield case["case"], imported(parts), KUEUE if "workloads" in case else KUBE


def main():
    tried, faults = 0, []
    for path in sys.argv[2:]:
        for name, stream, pipelines in inputs(path, int(sys.argv[1])):
            tried += bool(stream)
            faults += check(name, stream, pipelines) if stream else []
    print(*faults, f"{tried} streams", sep="\n")


main()
