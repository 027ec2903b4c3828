#!/usr/bin/env python3
"""Compares our decisions with those recorded from kube-scheduler v1.34.3, and prints each miss.

Usage: kube_recorded.py filter|score|preempt|changes|volcano RECORDING

A line of the recording is a case: a List with one unbound pod, its probe, and what became of it.
For changes it is a List, a change to it, and whether the controllers finished that.
For volcano, recorded from its v1.7.0, the probe is a PodGroup.
"""

import json
import subprocess
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

Case = dict[str, Any]
Outcomes = tuple[object, object]  # ours, and the recorded one


def decide(case: Case, *commands: str) -> Any:
    """The probe's record after the commands."""
    stream = json.dumps(case["snapshot"]).encode()
    for command in commands:
        stream = subprocess.run(
            [*command.split(), "--like", "kube"], input=stream, capture_output=True, check=True
        ).stdout
    records = map(json.loads, stream.splitlines())
    return next(each for each in records if each.get("name") == case["probe"])


def first_sentence(message: str | None) -> str:
    return (message or "").partition(". ")[0].removesuffix(".")


def filtering(case: Case) -> Outcomes:
    job = decide(case, "clfeas --all")
    detail = job["clfeas"]
    nodes = sorted(detail.get("nodes", []))
    if case["family"] == "volumes":  # worded as node affinity, or as a limit
        return [] if job.get("reason") == "limit" else nodes, case["feasible"]
    message = "" if nodes else detail.get("message")
    return (nodes, first_sentence(message)), (case["feasible"], first_sentence(case["message"]))


def below_best(scores: dict[str, int]) -> dict[str, int]:
    return {node: max(scores.values()) - score for node, score in scores.items()}


def scoring(case: Case) -> Outcomes:
    flag = "" if case["profile"] == "default" else f"--score {case['profile']}"
    job = decide(case, f"clpack --all {flag}")
    want = below_best(case["totals"])
    chosen = [want.get(spot["node"]) for spot in job.get("placement", [])]
    return (below_best(job["clpack"].get("scores", {})), chosen), (want, [0])


def preemption(case: Case) -> Outcomes:
    plan = decide(case, "clpack", "clpreempt").get("plan", {})
    node = next((spot["node"] for spot in plan.get("placement", [])), None)
    return (node, sorted(plan.get("victims", []))), (case["nominated"], case["victims"])


def change_commands(case: Case) -> list[str]:
    """clroll's, and then those that must give the same verdict."""
    if case["manifest"]:
        return ["clroll --check", "clpack --check", "climport | clpack --like kube --check"]
    if node := case["drain"]:
        return [f"clroll --check --drain {node}", f"cledit --drain {node} | clpack --check"]
    pace = f"--at-once {case['at_once']} --surge {case['surge']}"
    return [f"clroll --check --upgrade {','.join(case['upgrade'])} {pace}"]


def ending(case: Case) -> Outcomes:
    stream = "\n".join(json.dumps(each) for each in (case["snapshot"], case["manifest"]) if each)
    statuses = {
        subprocess.run(
            command, shell=True, input=stream, text=True, capture_output=True, check=False
        ).returncode
        for command in change_commands(case)
    }
    names = {0: "finishes", 1: "sticks", 3: "undecided"}
    ours = " and ".join(names.get(status, "error") for status in sorted(statuses))
    return ours, "finishes" if case["finishes"] else "sticks"


def volcano(case: Case) -> Outcomes:
    """The pods of the probe that start at once, and the victims in its own queue and in others."""
    stream = json.dumps(case["snapshot"]).encode()
    done = subprocess.run(["clpreempt"], input=stream, capture_output=True, check=True)
    jobs = [each for each in map(json.loads, done.stdout.splitlines()) if each["kind"] == "job"]
    started = sum(job.get("state") == "assigned" for job in jobs)
    victims = [job["tenant"] for job in jobs if job.get("state") == "evicting"]
    own, recorded = victims.count("default"), case["evicted"].get("default", 0)
    return (
        (started, own, len(victims) - own),
        (case["started"], recorded, sum(case["evicted"].values()) - recorded),
    )


CHECKS: dict[str, tuple[str, Callable[[Case], Outcomes], Callable[[Case], object]]] = {
    "filter": ("feasible nodes and messages", filtering, lambda _: True),
    "score": ("scores and the chosen node", scoring, lambda case: case["totals"]),
    "preempt": ("nominated node and victims", preemption, lambda case: case["family"] == "preempt"),
    "changes": ("endings of changes", ending, lambda _: True),
    "volcano": ("pods started and evicted", volcano, lambda _: True),
}


def main() -> None:
    what, compare, applies = CHECKS[sys.argv[1]]
    text = subprocess.run(["zstd", "-dc", sys.argv[2]], capture_output=True, check=True).stdout
    cases = [case for case in map(json.loads, text.splitlines()) if applies(case)]
    agreed = 0
    with ThreadPoolExecutor(2) as pool:
        for case, (got, want) in zip(cases, pool.map(compare, cases), strict=True):
            agreed += got == want
            if got != want:
                print(f"{case['case']}: got {got}, want {want}")
    print(f"{what}: {agreed} of {len(cases)} agree")


if __name__ == "__main__":
    main()
