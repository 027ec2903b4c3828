"""Whole workloads, played to their end with Slurm's usual intervals.

slurmctld's clock runs fast, and jumps over the times in which nothing happens.
"""

import os
import time
from contextlib import suppress
from random import Random

import capture
from backfill import ACCOUNTS
from capture import Json
from cluster import Cluster, SlurmError, gpu_nodes

SPEED = 60
QUIET = 65  # seconds in which both schedulers run, and priorities are worked out again
FIELDS = ("JobID,JobName,User,Account,Partition,QOS,State,Submit,Eligible,Start,End,Elapsed,"
          "Timelimit,NNodes,NCPUS,ReqTRES,AllocTRES,NodeList,Flags")
SACCT = "sacct -aXD -S 2025-03-01 -E 2025-04-30"
KINDS = ["whole", "shared", "fair", "limits", "preempt"]
SETTINGS = {
    "fair": {
        "PriorityWeightAge": "1000",
        "PriorityMaxAge": "1-0",
        "PriorityCalcPeriod": "1",
        "PriorityWeightJobSize": "1000",
        "PriorityWeightFairshare": "10000",
    },
    "preempt": {"PreemptType": "preempt/qos", "PreemptMode": "REQUEUE"},
}


def job(rng: Random, kind: str, size: int, scale: int) -> tuple[str, float, int]:
    """Its options, how many nodes' worth it takes, and how many seconds it runs."""
    seconds = int(rng.choice([rng.uniform(3, 12), rng.uniform(8, 30)]) * 60 * scale)
    limit = f"-t {int(seconds / 60 * rng.uniform(1.1, 3)) + 2}"
    limit += " --qos=high" * (kind in ("limits", "preempt") and rng.random() < 0.3)
    if kind == "whole" or rng.random() < 0.4:
        nodes = rng.choice([1, 1, 1, 2, 2, 3, rng.randint(3, size)])
        return f"-N{nodes} --exclusive --gres=gpu:8 {limit}", nodes, seconds
    gpus = rng.choice([1, 2, 4, 4])
    return f"-N1 -c{gpus * 8} --gres=gpu:{gpus} {limit}", gpus / 8, seconds


def play(cluster: Cluster, jobs: list[tuple[float, str, str, int]]) -> None:
    """Each job, given as (submit, user, options, seconds), reads a pipe until it is to end."""
    (cluster.dir / "read.sh").write_text('#!/bin/sh\nunset LD_PRELOAD\nexec cat "$1"\n')
    submitted, is_quiet, began = 0, False, cluster.now()
    ended: set[tuple[str, str]] = set()
    while True:
        rows = [row.split("|") for row in cluster.run("squeue -h -o %j|%T|%S|%r").splitlines()]
        due = [
            ((capture.epoch(start) or 0) + jobs[int(name)][3], name, start)
            for name, state, start, _ in rows
            if state == "RUNNING" and (name, start) not in ended
        ]
        due += [(began + int(job[0]), "", "") for job in jobs[submitted:submitted + 1]]
        if not rows and not due:
            return
        when, name, start = min(due, default=(cluster.now() + 2 * QUIET, "", ""))
        if is_quiet and due and not any(row[3] == "BeginTime" for row in rows):
            cluster.advance(max(when - cluster.now() - QUIET, 0))
        is_quiet = when > cluster.now() + QUIET
        time.sleep(max(min(when - cluster.now(), QUIET), 0) / SPEED)
        if is_quiet:
            continue
        if name:
            with suppress(OSError):  # it has just been preempted
                os.close(os.open(cluster.dir / name, os.O_WRONLY | os.O_NONBLOCK))
            ended.add((name, start))
        else:
            os.mkfifo(cluster.dir / str(submitted))
            cluster.run(f"sbatch -J {submitted} {jobs[submitted][2]} {cluster.dir}/read.sh "
                        f"{cluster.dir}/{submitted}", jobs[submitted][1])
            submitted += 1


def record(cluster: Cluster, rng: Random, index: int, scale: int = 16) -> Json:
    kind, size, load = KINDS[index % len(KINDS)], rng.choice([12, 16]), rng.uniform(0.7, 1)
    accounts = [*ACCOUNTS, "add qos high Priority=100 MaxJobsPerUser=1",
                "modify account vision,nlp set qos=normal,high"]
    if kind == "limits":
        accounts.append(f"modify qos normal set MaxTRESPerUser=cpu={64 * size}")
    if kind == "preempt":
        accounts.append("modify qos high set Preempt=normal")
    cluster.speed = SPEED
    cluster.start([gpu_nodes(size), "PartitionName=gpu Nodes=ALL Default=YES MaxTime=2-0 State=UP"],
                  accounts, SchedulerParameters="bf_continue", MessageTimeout="100",
                  BatchStartTimeout="1000", **SETTINGS.get(kind, {}))
    jobs, submit = [], 0.0
    for _ in range(rng.randint(100, 120)):
        options, nodes, seconds = job(rng, kind, size, scale)
        jobs.append((submit, f"u{rng.randint(1, 4)}", options, seconds))
        submit += rng.expovariate(1) * nodes * seconds / (size * load)
    play(cluster, jobs)
    time.sleep(6)  # for slurmdbd
    log = cluster.run(f"{SACCT} -P -o {FIELDS}")
    if log.count("|COMPLETED|") != len(jobs):
        raise SlurmError("a job failed")
    inputs = capture.config(cluster) | capture.inputs(cluster) | {"sacct": log}
    del inputs["scontrol show jobs"]
    return {"tags": [kind], "inputs": inputs,
            "json": {"sacct --json": cluster.run(f"{SACCT} --json")}}
