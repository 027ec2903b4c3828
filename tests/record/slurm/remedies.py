"""Remedies: runs the command of the first that `sclsched why` gives, and sees the job start."""

import json
import time
from pathlib import Path
from random import Random

import capture
from capture import Json
from cluster import BOTH, Cluster, SlurmError, node_line, wait_for

TRIALS = 10  # commands that are run on one cluster
LAYOUT = [
    node_line("gpu", 1, 2, "Sockets=2 CoresPerSocket=16 RealMemory=256000 Gres=gpu:8 Features=old"),
    node_line("gpu", 3, 4, "Sockets=2 CoresPerSocket=16 RealMemory=256000 Gres=gpu:8 Features=new"),
    "PartitionName=short Nodes=gpu[03-04] MaxTime=4:00:00 AllowAccounts=vision State=UP",
    "PartitionName=main Nodes=gpu[01-03] Default=YES MaxTime=2-0 State=UP",
]
ACCOUNTS = ["add qos long", "add account vision,nlp", "add user u1,u2 account=vision",
            "add user u3,u4 account=nlp", "modify user u1,u3 set qos=normal,long DefaultQOS=normal"]
LIMITS = [("qos normal", "MaxTRESPerUser", "gres/gpu=4"), ("qos normal", "MaxWall", "2:00:00"),
          ("qos normal", "MaxJobsPerUser", "1"), ("qos normal", "MaxTRESPerJob", "cpu=6"),
          ("account {account}", "GrpTRES", "cpu=24"), ("account {account}", "GrpJobs", "1"),
          ("user {user}", "MaxJobs", "1"), ("user {user}", "GrpTRES", "mem=40G")]
OBSTACLES = ["full", "full", "full", "limit", "limit", "limit", "drained", "feature", "hold",
             "begin", "dependency", "array", "maintenance", "queue", "time", "down"]


def shape(rng: Random) -> str:
    size = rng.choice([4, 8, 12, 16, 24])
    cpus = rng.choice([f"-c{size}", f"-N1 -n{size}", f"-n{size}", f"-n{size // 4} -c4",
                       f"-N2 --ntasks-per-node=1 -c{size}", f"-N2 --ntasks-per-node={size}",
                       f"-N{rng.randint(1, 3)} --exclusive"])
    gpus = rng.choice(["", f"--gres=gpu:{rng.choice([2, 4, 6])}", f"--gpus={rng.choice([4, 6])}"])
    memory = rng.choice(["", "", f"--mem={rng.choice([30, 120, 200])}G", "--mem-per-cpu=7000"])
    return f"{cpus} {gpus} {memory} -t {rng.choice([1, 3, 8, 30])}:00:00"


def obstruct(cluster: Cluster, rng: Random, obstacle: str, user: str, undo: list[str]) -> str:
    """Returns more options for the probe."""
    if obstacle in ("full", "queue", "feature"):
        for node in range(1, 3 if obstacle == "feature" else 4):
            cluster.submit("u4", f"-w gpu0{node} -c{rng.choice([20, 24, 28, 32])} --mem=60G "
                                 f"--gres=gpu:{rng.randint(3, 7)} -t {rng.randint(2, 9)}:00:00")
    if obstacle == "queue":
        cluster.submit("u4", "-N3 --exclusive -t 10:00:00")
    elif obstacle == "limit":
        cluster.submit(user, "-c2 --gres=gpu:2 -t 1:00:00")
        target, key, value = rng.choice(LIMITS)
        target = target.format(user=user, account="vision" if user < "u3" else "nlp")
        wait_for("it to start", lambda: cluster.run(f"squeue -h -u {user} -t R"), 4)
        cluster.run(f"sacctmgr -i modify {target} set {key}={value}")
        lifted = f"{value.partition('=')[0]}=-1" if "=" in value else "-1"
        undo.append(f"sacctmgr -i modify {target} set {key}={lifted}")
    elif obstacle == "drained":
        cluster.run("scontrol update NodeName=gpu[01-03] State=DRAIN Reason='bad fan'")
    elif obstacle == "down":
        undo.append("scontrol update PartitionName=main State=UP")
        cluster.run("scontrol update PartitionName=main State=DOWN")
    elif obstacle == "maintenance":
        undo.append("scontrol delete ReservationName=maint")
        cluster.run("scontrol create reservation Reservation=maint Nodes=ALL Users=root "
                    f"Flags=MAINT StartTime=now+{rng.randint(30, 400)}minutes Duration=600")
    elif obstacle == "dependency":
        return f"-d afterok:{cluster.submit('u4', '-t 1:00:00')}"
    return {"feature": "-C old", "hold": "-H", "begin": "-b now+5hours", "array": "-a 1-3%1",
            "time": "-t 3-0"}.get(obstacle, "")


def run_remedy(cluster: Cluster, remedy: Json, user: str, job: str) -> Json:
    who = {"owner": user, "other_owner": "root", "administrator": "root"}[remedy["who"]]
    Path("/tmp/remedy").write_text(remedy["command"])
    done = cluster.attempt("bash /tmp/remedy", who)
    for _ in range(4):
        state = cluster.run(f"squeue -h -r -j {job} -o %T/%r").strip()
        if done.returncode or not state.startswith("PENDING"):
            break
        capture.await_pass(cluster, capture.BACKFILL, 3)
    return {"started": state.startswith("RUNNING"), "state": state, "error": done.stderr}


def trial(cluster: Cluster, rng: Random, any_remedy: bool, undo: list[str]) -> Json | None:
    """None if the probe is refused, or does not wait."""
    user, obstacles = f"u{rng.randint(1, 3)}", rng.sample(OBSTACLES, rng.choice([1, 1, 2]))
    options = " ".join([shape(rng), *(obstruct(cluster, rng, each, user, undo)
                                      for each in sorted(set(obstacles), reverse=True))])
    time.sleep(1)
    job = cluster.attempt(f"sbatch --parsable {options} job.sh", user).stdout.strip()
    for _ in range(2):
        capture.await_pass(cluster, capture.BACKFILL, 1.5)
    dump = cluster.run("/opt/sclsched dump", user)
    Path("/tmp/dump").write_text(dump)
    answer = next((each for each in map(json.loads, cluster.run("/opt/clwhy --json /tmp/dump")
                                        .splitlines())
                   if each["job"].split("_")[0] == job and each["reason"]), None)
    if not answer:
        return None
    row = {"tags": obstacles, "options": options, "dump": dump, "job": answer["job"]}
    remedies = answer["remedies"]
    if any_remedy:
        remedies = [each for each in remedies if "command" in each and "contested" not in each]
        rng.shuffle(remedies)
    if remedies:
        row["remedy"] = remedies[0]
    if remedies and "command" in remedies[0]:
        row |= run_remedy(cluster, remedies[0], user, answer["job"])
    return row


def record(cluster: Cluster, rng: Random, index: int) -> Json:
    """From remedies-100 on, it runs any one of the remedies."""
    cluster.env["TZ"] = "CET-1"
    cluster.start(LAYOUT, ACCOUNTS, SchedulerParameters=f"{BOTH},bf_window=10080", KillWait="1")
    rows: list[Json] = []
    while sum("started" in row for row in rows) < TRIALS:
        undo = ["scancel -p main", "scancel -p short",
                "scontrol update PartitionName=main MaxTime=2-0",
                "scontrol update NodeName=gpu[01-03] State=RESUME"]
        try:
            rows += filter(None, [trial(cluster, rng, index >= 100, undo)])
        except SlurmError as error:  # one obstacle may keep another from being set up
            rows.append({"dropped": str(error)})
        for command in undo:
            cluster.attempt(command)
        wait_for("the jobs to end", lambda: not cluster.run("squeue -h"))
    return {"trials": rows, "log": cluster.run("/opt/sclsched --days 1 report", "u1")}
