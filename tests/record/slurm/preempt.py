"""Preemption by QoS and by partition: a nearly full cluster, and waiting jobs of three classes.

No case has jobs of one partition take turns, since who then runs depends on when it is read.
"""

import re
import time
from dataclasses import dataclass
from random import Random

import capture
from backfill import Durations
from capture import BACKFILL, MAIN, Json
from cluster import BOTH, MAIN_ONLY, PAUSED, Cluster, SlurmError, gpu_nodes

CLASSES = ["low", "mid", "high"]
KINDS = ["qos", "partition", "qos", "suspend", "qos", "partition", "within", "suspend",
         "licenses", "partition", "qos", "qos-suspend", "off", "suspend", "partition"]
PARAMETERS = ["", "", "", "youngest_first", "strict_order", "reorder_count=0", "reorder_count=3",
              "youngest_first,strict_order", "min_exempt_priority=5000"]
GANG = ["suspend", "qos-suspend"]
CPUS, GPUS, LICENSES = 64, 8, 4


@dataclass
class Site:
    rng: Random
    kind: str
    size: int
    shared: bool
    has_gpus: bool
    durations: Durations

    @property
    def by_qos(self) -> bool:
        return self.kind in ("qos", "within", "licenses", "qos-suspend")

    def where(self, name: str) -> str:
        if self.kind == "qos-suspend":
            return f"-q {name} -p {name}"
        return f"-q {name}" if self.by_qos else f"-p {name}"

    def shape(self, eighths: int, nodes: int) -> str:
        """Options for that many eighths of each node."""
        gpus = f" --gres=gpu:{eighths}" if self.has_gpus else ""
        if eighths == GPUS and self.rng.random() < 0.7:
            return f"-N{nodes} --exclusive{gpus} --mem=100G"
        return (
            f"-N{nodes} --ntasks-per-node=1 -c{eighths * CPUS // GPUS}{gpus} --mem={eighths * 20}G"
        )

    def eighths(self) -> int:
        return self.rng.choice([1, 2, 2, 4, 4, 6, 8]) if self.shared else GPUS

    def job(self, name: str, options: str) -> tuple[str, str]:
        rng = self.rng
        extras = f"--nice={rng.choice([0, 0, 100, 200])}" + " --no-requeue" * (rng.random() < 0.15)
        return f"u{rng.randint(1, 4)}", f"{self.where(name)} {options} {extras}"


def qos_commands(site: Site) -> list[str]:
    rng, commands = site.rng, []
    for rank, name in enumerate(CLASSES):
        words = [f"Priority={rng.choice([1, 1, 1, 0]) * 10 ** rank}"]
        lower = CLASSES[:rank] if rng.random() < 0.8 else CLASSES[:1][:rank]
        if site.by_qos and lower:
            words.append("Preempt=" + ",".join(lower))
        modes = {"within": ["within,requeue", "within,cancel", "cluster"],
                 "qos-suspend": ["suspend"]}
        if site.by_qos:
            words.append("PreemptMode=" + rng.choice(
                modes.get(site.kind, ["cluster", "cluster", "requeue", "cancel", "off"])))
        if site.by_qos and rng.random() < 0.25:
            words.append(f"GraceTime={rng.choice([600, 1800])}")
        if site.by_qos and rng.random() < 0.15:
            words.append(f"PreemptExemptTime={rng.choice(['01:00:00', '08:00:00'])}")
        commands.append(f"add qos {name} " + " ".join(words))
    return [
        *commands,
        "add account lab",
        "add user u1,u2,u3,u4 account=lab qos=normal,low,mid,high",
    ]


def partition_lines(site: Site) -> list[str]:
    rng, lines = site.rng, []
    if site.by_qos and site.kind != "qos-suspend":
        return ["PartitionName=gpu Nodes=ALL Default=YES MaxTime=7-00:00:00 State=UP"]
    modes = {"suspend": ["SUSPEND"] * 5 + ["REQUEUE", "OFF"], "off": ["OFF", "OFF", "CANCEL"],
             "partition": ["", "", "REQUEUE", "CANCEL", "CANCEL", "OFF"]}.get(site.kind, [""])
    for rank, name in enumerate(CLASSES):
        last = site.size - rng.choice([0, 0, 2]) * (name == "high")
        mode = rng.choice(modes)
        lines.append(
            f"PartitionName={name} Nodes=gpu[01-{last:02}] PriorityTier={10 * rank + 1} "
            f"PriorityJobFactor={rng.choice([1, 2, 5])} MaxTime=7-00:00:00 State=UP"
            + f" PreemptMode={mode}" * bool(mode) + " Default=YES" * (rank == 0)
            + f" GraceTime={rng.choice([600, 1800])}" * (rng.random() < 0.25)
            + " OverSubscribe=FORCE:1" * (site.kind == "qos-suspend" or (
                site.kind == "suspend" and site.size % 2 == 0)))
    return lines


def start(cluster: Cluster, site: Site) -> None:
    rng = site.rng
    settings = {"PreemptType": "preempt/qos" if site.by_qos else "preempt/partition_prio",
                "PreemptMode": "SUSPEND,GANG" if site.kind in GANG
                else rng.choice(["REQUEUE", "REQUEUE", "CANCEL"])}
    if site.kind == "off" and rng.random() < 0.4:
        site.kind, settings = "none", {"PreemptMode": "OFF"}
    if site.kind == "within" and rng.random() < 0.4:
        settings["PreemptMode"] += ",WITHIN"
    if cluster.version >= 2605 and site.kind in ("qos", "partition") and rng.random() < 0.15:
        settings["PreemptMode"] += ",PRIORITY"
    parameters = [rng.choice(PARAMETERS)]
    if site.kind == "licenses":
        settings["Licenses"] = f"solver:{LICENSES}"
        parameters += ["reclaim_licenses"] * (rng.random() < 0.7)
    if any(parameters):
        settings["PreemptParameters"] = ",".join(filter(None, parameters))
    if rng.random() < 0.25:
        settings["PreemptExemptTime"] = rng.choice(["01:00:00", "01:00:00", "08:00:00"])
    nodes = gpu_nodes(site.size).removesuffix("" if site.has_gpus else " Gres=gpu:8")
    cluster.start([nodes, *partition_lines(site)], qos_commands(site),
                  "Name=gpu File={dev}[0-7]" * site.has_gpus, **settings)


def fill(cluster: Cluster, site: Site) -> None:
    """Starts jobs on most of the nodes, some two hours before the others."""
    rng, free, licenses, jobs = site.rng, [GPUS] * site.size, LICENSES, []
    for _ in range(rng.choice([2, 3, 4]) * site.size):
        eighths, nodes = site.eighths(), rng.choice([1, 1, 1, 2, 2, 3])
        name = rng.choice(["low", "low", "low", "mid", "mid", "high"])
        room = [n for n in range(site.size - 2 * (name == "high")) if free[n] >= eighths]
        if len(room) < nodes or sum(free) <= GPUS * rng.choice([0, 0, 1]):
            continue
        hosts = room[:nodes] if rng.random() < 0.6 else rng.sample(room, nodes)
        for node in hosts:
            free[node] -= eighths
        options = (f"{site.shape(eighths, nodes)} -w {','.join(f'gpu{n + 1:02}' for n in hosts)} "
                   f"-t {200 + site.durations.draw(2, 24)}")
        if site.kind == "licenses" and licenses and rng.random() < 0.6:
            options, licenses = options + " -L solver:1", licenses - 1
        jobs.append(site.job(name, options))
    rng.shuffle(jobs)
    cut = rng.randint(1, len(jobs))
    for wave, minutes in ((jobs[:cut], 120), (jobs[cut:], 20)):
        cluster.start_jobs(wave)
        cluster.advance(minutes * 60)
        time.sleep(1.5)


def submit(cluster: Cluster, site: Site, names: list[str]) -> None:
    rng = site.rng
    for name in names:
        nodes = min(rng.choice([1, 1, 1, 2, 2, 3, 4]), site.size - 2)
        options = f"{site.shape(site.eighths(), nodes)} -t {site.durations.draw(1, 12)}"
        if site.kind == "licenses" and rng.random() < 0.6:
            options += f" -L solver:{rng.randint(1, 3)}"
        cluster.submit(*site.job(name, options))


def states(cluster: Cluster) -> dict[str, dict[str, str]]:
    jobs = [dict(re.findall(r"(?:^| )(\w+)=(\S*)", line))
            for line in cluster.run("scontrol -o show jobs").splitlines()]
    return {job["JobId"]: job for job in jobs}


def await_calm(cluster: Cluster) -> None:
    """Until the victims have left, and three passes of the main scheduler have changed nothing."""
    history: list[str] = []
    while len(history) < 3 or len(set(history[-3:])) > 1 or "COMPLETING" in history[-1]:
        if len(history) > 30:
            raise SlurmError("the preemptions did not end")
        capture.await_pass(cluster, MAIN)
        history.append(cluster.run("squeue -h -t all -o %i|%T|%N").replace("SUSPENDED", "RUNNING"))


def fate(before: dict[str, str], after: dict[str, str]) -> Json | None:
    """What has become of a job, if that is news."""
    if after["Restarts"] != before["Restarts"]:
        return {"fate": "requeued", "reason": after["Reason"],
                "delay": (capture.epoch(after["EligibleTime"]) or 0)
                - (capture.epoch(after["SubmitTime"]) or 0)}
    if after["JobState"] == "PREEMPTED" and before["JobState"] != "PREEMPTED":
        return {"fate": "cancelled"}
    if after["SuspendTime"] != "None" and before["SuspendTime"] == "None":
        return {"fate": "suspended"}
    if after["JobState"] == "RUNNING" and after.get("PreemptTime", "None") not in (
            "None", before.get("PreemptTime")):
        return {"fate": "grace", "end": capture.epoch(after["EndTime"])}
    return None


def decide(cluster: Cluster, backfill: str) -> Json:
    before, case = states(cluster), capture.dumps(cluster)
    waiting = [name for name, job in before.items() if job["JobState"] == "PENDING"]
    cluster.set_scheduler(f"{MAIN_ONLY},{backfill}")
    await_calm(cluster)
    cluster.set_scheduler(f"{BOTH},{backfill}")
    previous = None
    for seconds in (35, 5, 5, 5, 5):
        capture.await_pass(cluster, BACKFILL, seconds)
        await_calm(cluster)
        latest = capture.outcome(cluster, waiting)
        for job in latest["pending"].values():
            job["start"] = job["start"] and max(job["start"], case["now"] + 120)
        if latest == previous:
            break
        previous = latest
    after = states(cluster)
    if cluster.now() > case["now"] + 115:
        raise SlurmError("the requeued jobs were let in again")
    victims = {name: news for name in before if (news := fate(before[name], after[name]))}
    return case | {"inputs": capture.config(cluster) | case["inputs"],
                   "expect": {**capture.outcome(cluster, waiting), "victims": victims,
                              "settled": cluster.now()}}


def record(cluster: Cluster, rng: Random, index: int) -> Json:
    kind = KINDS[index % len(KINDS)]
    site = Site(rng, kind, rng.randint(5, 8), rng.random() < 0.5,
                rng.random() < (0.2 if kind in GANG else 0.8), Durations(rng))
    start(cluster, site)
    fill(cluster, site)
    is_second = rng.random() < 0.3
    if is_second:  # the dump will have jobs that are suspended or in their grace
        submit(cluster, site, ["high"])
        await_calm(cluster)
    cluster.set_scheduler(PAUSED)
    cluster.advance(240)
    time.sleep(1.5)
    submit(cluster, site, [rng.choice(CLASSES[1:]), *rng.choices(CLASSES, k=rng.randint(1, 5))])
    tags = [site.kind, "shared-node" if site.shared else "whole-node"] + ["second"] * is_second
    return {"tags": tags, **decide(cluster, f"bf_resolution={rng.choice([1, 60])},bf_window=20160")}
