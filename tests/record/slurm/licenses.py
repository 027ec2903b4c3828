"""License cases: local, remote and reserved ones, alternatives, and bf_licenses."""

import time
from random import Random

import capture
from backfill import ACCOUNTS, PARTITION, Durations, part, whole
from capture import Json
from cluster import PAUSED, Cluster, gpu_nodes
from limits import submit
from reservations import probe, stamp

REMOTE = ["add resource name=cfd server=db servertype=flexlm type=license count=12",
          "add resource name=cfd server=db cluster=lab allowed=50"]


def wish(cluster: Cluster, rng: Random, totals: dict[str, int]) -> str:
    names = rng.sample(list(totals), rng.choice([1, 1, 1, 2, 2]))
    separator = "|" if cluster.version >= 2505 and rng.random() < 0.6 else ","
    return "--licenses=" + separator.join(
        f"{name}:{rng.randint(1, totals[name] * 2 // 3 + 1)}" for name in names)


def reserve(cluster: Cluster, rng: Random, totals: dict[str, int]) -> None:
    name = rng.choice(list(totals))
    start = rng.choice(["now", stamp(cluster, rng.randrange(63, 400, 5))])
    where = rng.choice(
        ["Flags=ANY_NODES", "Flags=ANY_NODES", "Flags=ANY_NODES,DAILY", "Nodes=gpu06"]
    )
    cluster.attempt(f"scontrol create reservation Reservation=course StartTime={start} "
                    f"Duration={rng.randrange(184, 900, 5)} Accounts=nlp {where} "
                    f"Licenses={name}:{rng.randint(1, totals[name] // 2)}")


def record(cluster: Cluster, rng: Random, index: int) -> Json:
    totals = {"mesh": rng.randint(3, 6), "solver": rng.randint(4, 10)}
    plans, remote, reserved = index % 2 == 1, index % 3 == 2, index % 5 in (2, 3)
    durations, elapsed = Durations(rng), rng.randrange(20, 400, 5)
    tracked = {"AccountingStorageTRES": "gres/gpu,license/mesh"} if rng.random() < 0.3 else {}
    cluster.start([gpu_nodes(6), PARTITION], ACCOUNTS + REMOTE * remote,
                  Licenses=",".join(f"{name}:{total}" for name, total in totals.items()), **tracked)
    totals |= {"cfd@db": 6} if remote else {}

    def size(minutes: int, most: int) -> str:
        return part(rng, minutes) if rng.random() < 0.4 else whole(rng.randint(1, most), minutes)

    cluster.start_jobs([(f"u{rng.randint(1, 4)}", f"{size(elapsed + durations.draw(2, 14), 1)} "
                                                  f"-L {name}:{rng.randint(1, total - 1)}")
                        for name, total in totals.items()])
    cluster.set_scheduler(PAUSED)
    if remote:
        cluster.run("sacctmgr -i modify resource name=cfd server=db "
                    f"set lastconsumed={rng.choice([0, 5, 9, 11])}")
    cluster.advance(elapsed * 60)
    time.sleep(2)  # for the commands to see the new time
    if reserved:
        reserve(cluster, rng, totals)
    for _ in range(rng.randint(7, 11)):
        options = size(
            durations.draw(*rng.choice([(1, 4), (1, 8), (4, 20)])), rng.choice([1, 2, 5])
        )
        if rng.random() < 0.7:
            options += f" {wish(cluster, rng, totals)}"
        who = rng.randint(1, 4)
        if reserved and who > 2 and rng.random() < 0.5:
            options += " --reservation=course"
        submit(cluster, f"u{who}", f"{options} --nice={rng.choice([0, 0, 100, 200])}")
    probes = [probe(cluster, "u1", f"-t 60 {licenses}") for licenses in
              (wish(cluster, rng, totals), f"-L mesh:{rng.randint(4, 7)}",
               rng.choice(["-L abacus", "-L mesh:2|solver:40", "-L cfd:1"]))]
    case = capture.decide(cluster, f"bf_resolution={rng.choice([1, 60])},bf_window=20160"
                          + ",bf_licenses" * plans)
    case["expect"]["submissions"] = probes
    tags = ["bf_licenses"] * plans + ["remote"] * remote + ["reserved"] * reserved
    return {"tags": tags, **case}
