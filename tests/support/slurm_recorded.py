#!/usr/bin/env python3
"""Compares our decisions with those recorded from Slurm 22.05.8, and prints how many agree.

Usage: slurm_recorded.py backfill|mixed|limits|rules|priority CASES.jsonl.zst

A case has the output of Slurm's commands at one instant, and what Slurm did next. Its schedulers
ran up to half a minute after that instant, so times may differ by SLACK.
"""

import json
import re
import shlex
import subprocess
import sys
from collections import Counter

SLACK = 120
agreed: Counter[str] = Counter()
compared: Counter[str] = Counter()


def decide(case, pipeline):
    """The jobs after the pipeline, which sees none of Slurm's own answers."""
    text = "".join(case["inputs"].values())
    text = re.sub(r"(JobState=PENDING Reason=).*?( Dependency=)", r"\1None\2", text)
    if case["family"] == "priority":
        text = re.sub(r"\bPriority=\d+ Nice=", "Priority=1 Nice=", text)
    done = subprocess.run(f"{pipeline} --now {case['now']}", shell=True, input=text, text=True,
                          capture_output=True, check=True)
    records = map(json.loads, done.stdout.splitlines())
    return {record["name"]: record for record in records if record["kind"] == "job"}


def compare(what, where, got, wanted):
    compared[what] += 1
    agreed[what] += got == wanted
    if got != wanted:
        print(f"{where}: {what}: got {got}, wanted {wanted}")


def near(got, wanted, slack):
    return wanted if got and wanted and abs(got - wanted) <= slack else got


def hosts(text):
    runs = [(stem, run.split("-")) for stem, numbers in re.findall(r"([a-z]+)([^a-z]+)", text)
            for run in re.findall(r"\d+(?:-\d+)?", numbers)]
    return sorted(f"{stem}{n:02}" for stem, run in runs
                  for n in range(int(run[0]), int(run[-1]) + 1))


def schedule(case):
    jobs, expect = decide(case, "clbackfill --like slurm"), case["expect"]
    started = {name: sorted(spot["node"] for spot in job["placement"])
               for name, job in jobs.items() if job.get("state") == "assigned"}
    compare("started jobs and their nodes", case["case"], started,
            {name: hosts(run["nodes"]) for name, run in expect["started"].items()})
    for name, wanted in expect["pending"].items():
        where, detail = f"{case['case']} job {name}", jobs[name].get("clbackfill", {})
        start = near(jobs[name].get("plan", {}).get("start"), wanted["start"], SLACK)
        compare("reasons", where, detail.get("slurm_reason"), wanted["reason"])
        # One record stands for an array's waiting tasks, and shows the last that was tested.
        if "_" in name:
            continue
        compare("expected starts and nodes", where, (start, detail.get("slurm_nodes")),
                (wanted["start"], wanted["start"] and wanted["nodes"]))


def limits(case):
    schedule(case)
    for tried in case["expect"]["submissions"]:
        words = f"{tried['command'].removesuffix(' job.sh')} --uid={tried['user']} -J probe"
        submit = f"cledit --now {case['now']} --sbatch={shlex.quote(words)}"
        job = decide(case, f"{submit} | clquota --like slurm")["probe"]
        refusal = re.match(r"sbatch: error: (?:Batch job .* failed: )?(.*)", tried["stderr"])
        compare("submissions and refusals", f"{case['case']} {words}",
                job.get("state") == "rejected"
                and (job["slurm"].get("refused") or job["clquota"]["slurm_reason"]),
                not tried["accepted"] and refusal and refusal[1])


def priority(case):
    jobs = decide(case, "clprio --like slurm")
    for row in case["expect"]["jobs"]:
        got, wanted = jobs[row["job"]]["clprio"]["priority"], int(row["priority"])
        compare("priorities", f"{case['case']} job {row['job']}", near(got, wanted, 1), wanted)


def main(family, path):
    lines = subprocess.run(["zstd", "-dcq", path], capture_output=True, check=True).stdout
    for case in map(json.loads, lines.splitlines()):
        if case["family"] == family:
            {"backfill": schedule, "mixed": schedule, "limits": limits, "rules": limits,
             "priority": priority}[family](case)
    for what, count in compared.items():
        print(f"{what}: {agreed[what]} of {count} agree")


if __name__ == "__main__":
    main(*sys.argv[1:])
