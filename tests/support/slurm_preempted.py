#!/usr/bin/env python3
"""Compares our preemptions with those recorded from Slurm, and prints how many agree.

Usage: slurm_preempted.py CASES.jsonl.zst

Slurm's state was read once the victims with no grace had left, so a job that awaits only those
counts as started. While a victim's grace runs, Slurm expects its preemptor to start at once, where
our plan starts when the grace ends.
"""

import json
import subprocess
import sys

from slurm_recorded import SLACK, agreed, compare, compared, decide, hosts, near

FATES = {"requeue": "requeued", "cancel": "cancelled", "suspend": "suspended"}


def state(job):
    return job.get("state", "running" if "placement" in job else "queued")


def starts(jobs, now):
    places = {name: job["placement"] for name, job in jobs.items() if job.get("state") == "assigned"}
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
    compare("commits", case["case"], (fates, running), (taken, set(started)))
    for name, victim in case["expect"]["victims"].items():
        if victim["fate"] == taken.get(name) == "requeued":
            compare("delays after a requeue", f"{case['case']} job {name}",
                    near(jobs[name]["not_before"] - case["now"], victim["delay"], 1),
                    victim["delay"])


def check(case):
    now, expect = case["now"], case["expect"]
    jobs = decide(case, "clbackfill --like slurm")
    started, taken = starts(jobs, now), victims(jobs, now)
    compare("started jobs and their nodes", case["case"], started,
            {name: hosts(run["nodes"]) for name, run in expect["started"].items()})
    compare("victims and their fates", case["case"], taken,
            {name: victim["fate"] for name, victim in expect["victims"].items()
             if name not in expect["started"]})
    for name, wanted in expect["pending"].items():
        where, job = f"{case['case']} job {name}", jobs[name]
        start = now if job.get("reason") == "preempting" else job.get("plan", {}).get("start")
        compare("reasons", where, job.get("clbackfill", {}).get("slurm_reason"), wanted["reason"])
        compare("expected starts", where, near(start, wanted["start"], SLACK), wanted["start"])
    for first in ("", f"clbackfill --like slurm --now {now} |"):
        again = decide(case, f"{first} clpreempt --like slurm")
        compare("answers of clpreempt", case["case"], (starts(again, now), victims(again, now)),
                (started, taken))
    check_commit(case, started, taken)


def main(path):
    lines = subprocess.run(["zstd", "-dcq", path], capture_output=True, check=True).stdout
    for line in lines.splitlines():
        check(json.loads(line))
    for what, count in compared.items():
        print(f"{what}: {agreed[what]} of {count} agree")


if __name__ == "__main__":
    main(*sys.argv[1:])
