#!/usr/bin/env python3
"""Compares our decisions with those recorded from Kueue v0.19.2, and prints each miss.

Usage: kueue_recorded.py decisions|messages|running RECORDING

A line of the recording is a case: a List, and what became of each of its Workloads.
"running" first gives pods to the admitted ones, and also asks that the programs agree.
"""

import hashlib
import json
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from typing import Any

Obj = dict[str, Any]
Comparison = tuple[str, object, object]  # of what, ours, and the recorded one

GROUNDS = {"priority": "InClusterQueue", "reclaim": "InCohortReclamation",
           "fair": "InCohortFairSharing", "borrow": "InCohortReclaimWhileBorrowing"}


def run(command: str, stream: bytes) -> bytes:
    return subprocess.run(command.split(), input=stream, capture_output=True, check=True).stdout


def jobs_of(stream: bytes) -> list[Obj]:
    records = map(json.loads, stream.splitlines())
    return [each for each in records if each["kind"] == "job" and "workload" in each]


def values_of(selector: str) -> str:
    return "/".join(re.findall(r"=([^,]*)", selector))


def outcome(name: str, jobs: list[Obj]) -> Obj:
    own = [job for job in jobs if job["workload"]["name"] == name]
    details = [job.get("clpreempt", {}) for job in own]
    if all("for" in detail for detail in details):
        by = next(job for job in jobs if job["name"] == details[0]["for"])
        return {"by": by["workload"]["name"], "ground": GROUNDS[details[0]["ground"]]}
    sets: Obj = {}
    for job in (job for job in own if job.get("state", "queued") != "queued"):
        terms = job["workload"]
        each = sets.setdefault(job["pod_set"]["name"], {"count": 0, "domains": Counter()})
        each["count"] += terms.get("tasks", job.get("tasks", 1))
        each["flavors"] = sorted(job["flavor"].split("+"))
        each["domains"].update({values_of(grant["nodes"]): grant["tasks"]
                                for grant in terms.get("domains", [])})
    checked = not any(job["workload"].get("checks") for job in own)
    return {"sets": sets, "checked": checked} if sets else {}


def compare_decisions(case: Obj, stream: bytes) -> Iterator[Comparison]:
    jobs = jobs_of(stream)
    for name, want in case["workloads"].items():
        keys = ("by", "ground") if "by" in want else ("sets", "checked")
        yield name, outcome(name, jobs), {key: want[key] for key in keys if key in want}


def decisions(case: Obj) -> list[Comparison]:
    stream = run("clpreempt --like kueue", json.dumps(case["snapshot"]).encode())
    return list(compare_decisions(case, stream))


def messages(case: Obj) -> list[Comparison]:
    """The recording has a digest of each message."""
    jobs = jobs_of(run("clpreempt --like kueue", json.dumps(case["snapshot"]).encode()))
    said = {job["workload"]["name"]: job.get("scheduler_reason", {}).get("kueue", "")
            for job in jobs}
    digests = {name: hashlib.sha256(words.encode()).hexdigest()[:8] for name, words in said.items()}
    return [(name, said[name], said[name] if want["message"] == digests[name] else want["message"])
            for name, want in case["workloads"].items() if "message" in want]


def pods_of(workload: Obj, labels: dict[str, Obj]) -> Iterator[Obj]:
    """A node for each pod set, with its pods. Those with a topology stay without."""
    name, status = workload["metadata"]["name"], workload.get("status", {})
    for each, given in zip(workload["spec"]["podSets"],
                           status.get("admission", {}).get("podSetAssignments", []), strict=False):
        if "topologyAssignment" in given:
            continue
        host = f"{name}-{each['name']}"
        added = {key: value for flavor in given["flavors"].values()
                 for key, value in labels[flavor].items()}
        room = {"cpu": 99, "memory": "99Gi", "nvidia.com/gpu": 32}
        yield {"apiVersion": "v1", "kind": "Node", "metadata": {"name": host, "labels": added},
               "status": {"allocatable": room}}
        for i in range(each["count"]):
            meta = {"name": f"{host}-{i}", "namespace": workload["metadata"]["namespace"],
                    "uid": "u", "labels": {"kueue.x-k8s.io/podset": each["name"]},
                    "annotations": {"kueue.x-k8s.io/workload": name},
                    "ownerReferences": [{"kind": "Job", "name": name, "controller": True}]}
            spec = each["template"]["spec"] | {"nodeName": host, "nodeSelector": added}
            yield {"apiVersion": "v1", "kind": "Pod", "metadata": meta, "spec": spec}


def faults(stream: bytes) -> set[str]:
    found = subprocess.run(["clcheck"], input=stream, capture_output=True)
    return set(found.stdout.decode().splitlines()[:-1]) if found.returncode == 1 else set()


def running(case: Obj) -> list[Comparison]:
    items = case["snapshot"]["items"]
    labels = {each["metadata"]["name"]: each["spec"]["nodeLabels"]
              for each in items if each["kind"] == "ResourceFlavor"}
    more = [made for each in items if each["kind"] == "Workload" for made in pods_of(each, labels)]
    before = run("climport", json.dumps(case["snapshot"] | {"items": items + more}).encode())
    after = run("clpreempt --like kueue", before)
    waits = {job["name"]: job.get("reason") for job in jobs_of(after)}
    told = {each["job"]: each.get("reason")
            for each in map(json.loads, run("clwhy --json", before).splitlines())
            if each.get("job") in waits}
    return [*compare_decisions(case, after),
            ("clwhy's reasons", told, {name: waits[name] for name in told}),
            ("clcheck's faults", bool(faults(after)) and not faults(before), False)]


def main() -> None:
    family, path = sys.argv[1:]
    title, compare = {"decisions": ("admissions, flavors and victims", decisions),
                      "messages": ("Kueue's messages", messages),
                      "running": ("the same with running pods", running)}[family]
    lines = subprocess.run(["zstd", "-dc", path], capture_output=True, check=True).stdout
    cases = [json.loads(line) for line in lines.splitlines()]
    with ThreadPoolExecutor(2) as pool:
        results = list(pool.map(compare, cases[::5 if family == "running" else 1]))
    if family == "messages":
        results = [[each] for result in results for each in result]
    misses = [[each for each in result if each[1] != each[2]] for result in results]
    for what, got, want in (each for miss in misses for each in miss):
        print(f"{what}: got {json.dumps(got)}, want {json.dumps(want)}")
    print(f"{title}: {misses.count([])} of {len(misses)} agree")


if __name__ == "__main__":
    main()
