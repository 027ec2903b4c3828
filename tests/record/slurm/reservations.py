"""Reservation cases: recurring, floating and partial ones, their flags, and who may use them."""

import re
import time
from random import Random

import capture
from backfill import Durations, part, whole
from capture import Json
from cluster import PAUSED, Cluster, gpu_nodes
from limits import submit

NODES = 8
ACCOUNTS = [
    "add account research",
    "add account vision,nlp parent=research",
    "add account ops",
    "add user u1,u2 account=vision",
    "add user u3,u4 account=nlp",
    "add user u5 account=ops",
]
ACCESS = ["Users=u1,u3", "Users=u2", "Accounts=nlp", "Accounts=vision,ops", "Accounts=research",
          "Users=-u1", "Accounts=-nlp", "Accounts=research Users=-u3", "Accounts=vision Users=u1"]
KINDS = ["DAILY", "cores", "FLEX", "MAGNETIC", "HOURLY", "MAINT", "gres", "TIME_FLOAT", "OVERLAP",
         "WEEKDAY", "count", "ANY_NODES", "WEEKEND", "IGNORE_JOBS", "WEEKLY", "delay", "plain"]


def user(rng: Random) -> str:
    return f"u{rng.randint(1, 5)}"


def stamp(cluster: Cluster, minutes: int) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%S", time.gmtime(cluster.now() + minutes * 60))


def reserve(cluster: Cluster, rng: Random, name: str, kind: str) -> bool:
    """Slurm refuses one that collides, so several are tried."""
    for _ in range(12):
        first = rng.randint(1, NODES)
        what = f"Nodes=gpu[{first:02}-{min(NODES, first + rng.randint(0, 3)):02}]"
        start = rng.choice([0, rng.randrange(33, 900, 5)])
        length, flags, access = rng.randrange(184, 900, 5), [kind], rng.choice(ACCESS)
        if kind == "HOURLY":
            start, length = rng.choice([0, 18, 38]), rng.choice([14, 24])
        elif kind == "MAINT":
            start, access = rng.randrange(123, 900, 5), rng.choice(["Users=root", access])
            what = rng.choice([what, "Nodes=ALL", "Nodes=ALL PartitionName=gpu"])
            flags += rng.choice([[], ["IGNORE_JOBS"], ["IGNORE_JOBS", "DAILY"]])
        elif kind == "cores":
            what = rng.choice([f"{what} CoreCnt={rng.choice([12, 24, 48, 96])}",
                               f"CoreCnt={rng.choice([16, 40, 80])}",
                               f"NodeCnt={rng.randint(1, 3)} CoreCnt={rng.choice([24, 48])}"])
        elif kind == "gres":
            what = rng.choice([f"TRES=gres/gpu={rng.choice([2, 4, 12])},cpu={rng.choice([16, 32])}",
                               f"{what} TRESPerNode=gres/gpu={rng.choice([2, 4])},cpu=32"])
        elif kind == "count":
            what = f"NodeCnt={rng.randint(1, 4)}"
        elif kind == "delay":
            what += " MaxStartDelay=5"
        elif kind in ("MAGNETIC", "FLEX"):
            start *= rng.random() < 0.5
            flags += rng.choices([[], ["FLEX", "MAGNETIC"], ["DAILY"]], [5, 1, 1])[0]
        when = stamp(cluster, start) if start else "now"
        if kind == "TIME_FLOAT":
            when = f"now+{rng.randrange(63, 500, 5)}minutes"
        named = ",".join(flag for flag in flags if flag.isupper())
        if not cluster.attempt(f"scontrol create reservation Reservation={name} StartTime={when} "
                               f"Duration={length} {what} {access}"
                               + f" Flags={named}" * bool(named)).returncode:
            return True
    return False


def job(rng: Random, durations: Durations, shared: bool) -> str:
    minutes = rng.choice(
        [10, 25, durations.draw(1, 4), durations.draw(1, 8), durations.draw(4, 30)]
    )
    if shared and rng.random() < 0.75:
        return rng.choice([part(rng, minutes), f"-N1 -c{rng.choice([8, 24, 40, 56])} -t {minutes}"])
    return whole(rng.choice([1, 1, 1, 2, 2, 3, 4, rng.randint(3, NODES)]), minutes)


def probe(cluster: Cluster, who: str, options: str) -> Json:
    result = submit(cluster, who, options)
    if number := result.pop("job"):
        cluster.run(f"scancel {number}")
    return result


def record(cluster: Cluster, rng: Random, index: int) -> Json:
    kinds = [*rng.choices(KINDS, k=rng.choice([0, 1, 1, 2])), KINDS[index % len(KINDS)]]
    shared = bool({"cores", "gres"} & set(kinds)) or rng.random() < 0.2
    durations, elapsed = Durations(rng), rng.randrange(20, 400, 5)
    cluster.advance(rng.choice([0, 0, 4, 5, 6]) * 86400)  # from a Monday
    cluster.start([gpu_nodes(NODES),
                   "PartitionName=gpu Nodes=ALL Default=YES MaxTime=7-00:00:00 State=UP"], ACCOUNTS)
    running = [whole(rng.randint(1, 2), elapsed + durations.draw(2, 14))
               for _ in range(rng.randint(1, 2))]
    running += [part(rng, elapsed + durations.draw(2, 14)) for _ in range(2 * shared)]
    cluster.start_jobs([(user(rng), options) for options in running])
    cluster.set_scheduler(PAUSED)
    cluster.advance(elapsed * 60)
    time.sleep(2)  # for the commands to see the new time

    made = {f"r{n}": kind for n, kind in enumerate(kinds) if reserve(cluster, rng, f"r{n}", kind)}
    for _ in range(rng.randint(7, 12)):
        options = f"{job(rng, durations, shared)} --nice={rng.choice([0, 0, 100, 200])}"
        if made and rng.random() < 0.4:
            options += f" --reservation={rng.choice(list(made))}"
        if submit(cluster, user(rng), options)["accepted"] or "--reservation" not in options:
            continue
        submit(cluster, user(rng), re.sub(r"-N\d+", "-N1", options))
    probes = [probe(cluster, user(rng), f"{job(rng, durations, shared)} --reservation={name}")
              for name in made for _ in range(2)]
    case = capture.decide(cluster, f"bf_resolution={rng.choice([1, 60])},bf_window=20160")
    case["expect"]["submissions"] = probes
    return {"tags": sorted(set(made.values())), **case}
