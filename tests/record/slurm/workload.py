"""Whole workloads, played to their end on a fast clock with Slurm's usual intervals."""

import time
from random import Random

import capture
from backfill import ACCOUNTS
from capture import Json
from cluster import Cluster, SlurmError, gpu_nodes, wait_for

SPEED = 60
FIELDS = ("JobID,JobName,User,Account,Partition,QOS,State,Submit,Eligible,Start,End,Elapsed,"
          "Timelimit,NNodes,NCPUS,ReqTRES,AllocTRES,NodeList,Flags")
PAST = "2025-03-01", "2025-03-31"
KINDS = ["whole", "shared", "fair", "limits", "preempt"]
SETTINGS = {"fair": {"PriorityWeightAge": "1000", "PriorityMaxAge": "1-0",
                     "PriorityWeightJobSize": "1000", "PriorityWeightFairshare": "10000"},
            "preempt": {"PreemptType": "preempt/qos", "PreemptMode": "REQUEUE"}}


def job(rng: Random, kind: str, size: int) -> tuple[str, float, int]:
    """Its options, how many nodes' worth it takes, and how many seconds it runs."""
    seconds = int(rng.choice([rng.uniform(3, 12), rng.uniform(8, 30)]) * 60)
    limit = f"-t {int(seconds / 60 * rng.uniform(1.1, 3)) + 2}"
    limit += " --qos=high" * (kind in ("limits", "preempt") and rng.random() < 0.3)
    if kind == "whole" or rng.random() < 0.4:
        nodes = rng.choice([1, 1, 1, 2, 2, 3, rng.randint(3, size)])
        return f"-N{nodes} --exclusive --gres=gpu:8 {limit}", nodes, seconds
    gpus = rng.choice([1, 2, 4, 4])
    return f"-N1 -c{gpus * 8} --gres=gpu:{gpus} {limit}", gpus / 8, seconds


def record(cluster: Cluster, rng: Random, index: int) -> Json:
    kind, size, load = KINDS[index % len(KINDS)], rng.choice([12, 16]), rng.uniform(0.7, 1)
    accounts = [*ACCOUNTS, "add qos high Priority=100 MaxJobsPerUser=1",
                "modify account vision,nlp set qos=normal,high"]
    if kind == "limits":
        accounts.append(f"modify qos normal set MaxTRESPerUser=cpu={64 * size}")
    if kind == "preempt":
        accounts.append("modify qos high set Preempt=normal")
    cluster.speed = SPEED
    cluster.start([gpu_nodes(size), "PartitionName=gpu Nodes=ALL Default=YES MaxTime=1-0 State=UP"],
                  accounts, SchedulerParameters="bf_continue", MessageTimeout="100",
                  BatchStartTimeout="1000", **SETTINGS.get(kind, {}))
    due = time.monotonic()
    for _ in range(count := rng.randint(100, 120)):
        options, nodes, seconds = job(rng, kind, size)
        time.sleep(max(due - time.monotonic(), 0))
        cluster.run(f"sbatch {options} job.sh {seconds / SPEED}", f"u{rng.randint(1, 4)}")
        due += rng.expovariate(1) * nodes * seconds / (size * load) / SPEED
    wait_for("the last job", lambda: time.sleep(3) or not cluster.run("squeue -h"), 600)
    time.sleep(6)  # for slurmdbd
    sacct = "sacct -aXD -S {} -E {}".format(*PAST)
    log = cluster.run(f"{sacct} -P -o {FIELDS}")
    if log.count("|COMPLETED|") != count:
        raise SlurmError("a job failed")
    inputs = capture.config(cluster) | capture.inputs(cluster) | {"sacct": log}
    del inputs["scontrol show jobs"]
    return {"tags": [kind], "inputs": inputs,
            "json": {"sacct --json": cluster.run(f"{sacct} --json")}}
