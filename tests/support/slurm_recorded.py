#!/usr/bin/env python3
"""Compares our decisions with those recorded from Slurm, and prints how many agree.

Usage: slurm_recorded.py [--json] FAMILY[,FAMILY]...|all CASES.jsonl.zst...

A case has the output of Slurm's commands at one instant, and what Slurm did next. Its schedulers
ran up to half a minute after that instant, so times may differ by SLACK. --json reads the JSON
forms of the commands that have one.
"""

import json
import re
import shlex
import subprocess
import sys
import tempfile
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path

SLACK = 120
FATES = {"requeue": "requeued", "cancel": "cancelled", "suspend": "suspended"}
agreed: Counter[str] = Counter()
compared: Counter[str] = Counter()


def outputs(case):
    """Each command's output, without Slurm's own answers."""
    texts = dict(case["inputs"])
    for command, text in case["json"].items() if "--json" in sys.argv else ():
        texts[command.removesuffix(" --json")] = text
    for text in texts.values():
        text = re.sub(r"(JobState=PENDING Reason=).*?( Dependency=)", r"\1None\2", text)
        if case["family"] == "priority":
            text = re.sub(r"\bPriority=\d+ Nice=", "Priority=1 Nice=", text)
        yield text


def decide(case, pipeline):
    """The jobs after the pipeline."""
    first, bar, rest = pipeline.partition(" | ")
    now = f"--now {case['now']}" if "now" in case else ""
    with tempfile.TemporaryDirectory() as folder:
        for number, text in enumerate(outputs(case)):
            with Path(folder, f"{number:02}" if text.startswith("{") else "text").open("a") as file:
                file.write(text)
        done = subprocess.run(f"{first} {now} * {bar} {rest}", shell=True, cwd=folder, text=True,
                              capture_output=True, check=False)
    if done.returncode:
        sys.exit(f"{case['case']}: {done.stderr}")
    records = map(json.loads, done.stdout.splitlines())
    return {record["name"]: record for record in records if record["kind"] == "job"}


def require(what, where, got, wanted):
    if got != wanted:
        print(f"{where}: {what}: got {got}, wanted {wanted}")


def compare(what, where, got, wanted):
    compared[what] += 1
    agreed[what] += got == wanted
    require(what, where, got, wanted)


def near(got, wanted, slack):
    return wanted if got and wanted and abs(got - wanted) <= slack else got


def hosts(text):
    runs = [(stem, run.split("-")) for stem, numbers in re.findall(r"([a-z]+)([^a-z]+)", text)
            for run in re.findall(r"\d+(?:-\d+)?", numbers)]
    return sorted(f"{stem}{n:02}" for stem, run in runs
                  for n in range(int(run[0]), int(run[-1]) + 1))


def compare_starts(case, started, kind=""):
    wanted = {name: hosts(run["nodes"]) for name, run in case["expect"]["started"].items()}
    compare(f"sets of started jobs{kind}", case["case"], sorted(started), sorted(wanted))
    for name in sorted(started.keys() & wanted.keys()):
        compare("nodes of started jobs", f"{case['case']} job {name}", started[name], wanted[name])


def schedule(case):
    jobs, expect = decide(case, "clbackfill --like slurm"), case["expect"]
    started = {name: sorted(spot["node"] for spot in job["placement"])
               for name, job in jobs.items() if job.get("state") == "assigned"}
    compare_starts(case, started)
    for name, run in expect["started"].items() if case["family"] == "lists" else ():
        # 24.11 goes on showing the first QoS, whichever the job has started in.
        keys = ["partition"] + ["qos"] * ("= 24.11" not in case["inputs"]["scontrol show config"])
        compare("partitions and QoS", f"{case['case']} job {name}",
                [jobs[name]["labels"][key] for key in keys], [run[key] for key in keys])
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
        submit = f"cledit --sbatch={shlex.quote(words)}"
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


def state(job):
    return job.get("state", "running" if "placement" in job else "queued")


def starts(jobs, now):
    places = {
        name: job["placement"] for name, job in jobs.items() if job.get("state") == "assigned"
    }
    places |= {name: job["plan"]["placement"] for name, job in jobs.items()
               if job.get("reason") == "preempting" and job["plan"]["start"] == now}
    return {name: sorted({spot["node"] for spot in place}) for name, place in places.items()}


def victims(jobs, now):
    return {name: "grace" if job["end"] > now else FATES[job["evictions"][-1]["mode"]]
            for name, job in jobs.items()
            if job.get("state") == "evicting" and job["evictions"][-1]["time"] == now}


def check_commit(case, started, taken):
    """The commit must carry all of it out, and a requeued job must wait as long as in Slurm."""
    jobs = decide(case, f"clbackfill --like slurm --now {case['now']} | clbind")
    fates = {name: "suspended" if "since" in job.get("suspension", {})
             else {"queued": "requeued", "evicting": "grace"}.get(state(job), state(job))
             for name, job in jobs.items() if name in taken}
    running = {name for name in started if state(jobs[name]) == "running"}
    require("commits", case["case"], (fates, running), (taken, set(started)))
    for name, victim in case["expect"]["victims"].items():
        if victim["fate"] == taken.get(name) == "requeued":
            compare("delays after a requeue", f"{case['case']} job {name}",
                    near(jobs[name]["not_before"] - case["now"], victim["delay"], 1),
                    victim["delay"])


def preempt(case):
    """Slurm's state was read once the victims with no grace had left, so a job that awaits only
    those counts as started. While a grace runs, Slurm expects the preemptor to start at once."""
    now, expect = case["now"], case["expect"]
    jobs = decide(case, "clbackfill --like slurm")
    started, taken = starts(jobs, now), victims(jobs, now)
    gang = " under GANG" * ("GANG" in case["inputs"]["scontrol show config"])
    compare_starts(case, started, gang)
    compare(f"sets of victims{gang}", case["case"], taken,
            {name: victim["fate"] for name, victim in expect["victims"].items()
             if name not in expect["started"]})
    for name, wanted in expect["pending"].items():
        where, job = f"{case['case']} job {name}", jobs[name]
        start = now if job.get("reason") == "preempting" else job.get("plan", {}).get("start")
        reason = job.get("clbackfill", {}).get("slurm_reason")
        # For a job that backfill tries to start in vain, the two schedulers take turns to write.
        is_tried = wanted["start"] and wanted["start"] < now + SLACK
        if is_tried and {reason, wanted["reason"]} == {"Priority", "Resources"}:
            reason = wanted["reason"]
        compare("reasons", where, reason, wanted["reason"])
        compare(
            "expected starts and nodes", where, near(start, wanted["start"], SLACK), wanted["start"]
        )
    for first in ("", f"clbackfill --like slurm --now {now} |"):
        again = decide(case, f"{first} clpreempt --like slurm")
        require("answers of clpreempt", case["case"], (starts(again, now), victims(again, now)),
                (started, taken))
    check_commit(case, started, taken)


def workload(case):
    header, *rows = (line.split("|") for line in case["inputs"]["sacct"].splitlines())
    jobs = decide(case, "clreplay --like slurm")
    for row in {row[0]: dict(zip(header, row, strict=True)) for row in rows}.values():
        wanted = int(datetime.fromisoformat(row["Start"]).replace(tzinfo=UTC).timestamp())
        compare("starts in whole workloads", f"{case['case']} job {row['JobID']}",
                near(jobs[row["JobID"]].get("start"), wanted, SLACK), wanted)


def main(families, *paths):
    special = {"priority": priority, "preempt": preempt, "workload": workload, "rush": workload}
    lines = subprocess.run(["zstd", "-dcq", *paths], capture_output=True, check=True).stdout
    for case in map(json.loads, lines.splitlines()):
        if families == "all" or case["family"] in families.split(","):
            usual = limits if "submissions" in case.get("expect", {}) else schedule
            special.get(case["family"], usual)(case)
    for what, count in compared.items():
        print(f"{what}: {agreed[what]} of {count} agree")


if __name__ == "__main__":
    main(*(word for word in sys.argv[1:] if word != "--json"))
