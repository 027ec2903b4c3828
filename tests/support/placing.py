"""Placement against exhaustive search, on small random clusters. Usage: placing.py CHECK [SEEDS]"""

import itertools
import sys
from random import Random

from filters import RESOURCES, dump, jobs_after


def amounts(rng, low, high):
    return {resource: rng.randint(low, high) for resource in RESOURCES}


def cluster(rng, count, low, high):
    return [
        {"kind": "node", "name": f"n{i}", "capacity": amounts(rng, low, high),
         "labels": {"rack": rng.choice("ab")}}
        for i in range(count)
    ]


def is_legal(tasks, nodes, within):
    pairs = list(zip(tasks, nodes, strict=True))
    return (not within or len({node["labels"]["rack"] for node in nodes}) == 1) and all(
        all(sum(job["requests"][r] for job, at in pairs if at is node) <= node["capacity"][r]
            for r in RESOURCES)
        and sum(other is task and at is node for other, at in pairs) <= task.get("max_per_node", 9)
        for task, node in pairs
    )


def gang(rng):
    """A gang is placed exactly when some assignment of its tasks is legal."""
    nodes, within = cluster(rng, rng.randint(2, 4), 6, 10), rng.random() < 0.3
    members = [
        {"kind": "job", "name": f"j{i}", "gang": "g", "tasks": rng.randint(1, 2),
         "requests": amounts(rng, 1, 5), **({"max_per_node": 1} if rng.random() < 0.2 else {})}
        for i in range(rng.randint(2, 3))
    ]
    tasks = [job for job in members for _ in range(job["tasks"])]
    possible = any(is_legal(tasks, choice, within)
                   for choice in itertools.product(nodes, repeat=len(tasks)))
    whole = {"kind": "gang", "name": "g", **({"within": "rack"} if within else {})}
    records = [*nodes, whole, *members]
    for stage in ("clgang", "clpack"):
        for job in jobs_after([stage], records).values():
            assert (job.get("state") == "assigned") == possible, dump(records)
            assert job.get("reason") != "undecided", dump(records)


def room_from(node, holds, job, start):
    own = [hold for hold in holds if hold[0] == node["name"]]
    instants = [start, *(h[1] for h in own if start < h[1] < start + job["time_limit"])]
    return min(
        (node["capacity"][r] - sum(h[3][r] for h in own if h[1] <= t < h[2])) // job["requests"][r]
        for t in instants for r in RESOURCES
    )


def plans(rng):
    """Each job starts at the first instant that those ahead of it leave room."""
    nodes = cluster(rng, rng.choice((1, 3, 70)), 6, 10)
    holds: list[tuple] = []
    jobs = [
        {"kind": "job", "name": f"j{i}", "tasks": rng.randint(1, len(nodes)),
         "requests": amounts(rng, 1, 6), "time_limit": rng.randint(1, 30)}
        for i in range(12)
    ]
    records = [*nodes, *jobs]
    for job in jobs_after(["clbackfill"], records).values():
        first = next(t for t in sorted({0, *(hold[2] for hold in holds)})
                     if sum(room_from(node, holds, job, t) for node in nodes) >= job["tasks"])
        got = job.get("plan", {"start": 0, "placement": job.get("placement")})
        assert got["start"] == first, f"{job['name']} can start at {first}\n{dump(records)}"
        holds += [
            (at["node"], first, first + job["time_limit"],
             {r: job["requests"][r] * at["tasks"] for r in RESOURCES})
            for at in got["placement"]
        ]


def print_wishes(rng):
    """A stream whose jobs have every kind of wish."""
    nodes = cluster(rng, 150, 20, 60)
    for node in nodes:
        node["capacity"]["memory"] <<= 30
        node["labels"] |= {"row": str(rng.randrange(90))} if rng.random() < 0.9 else {}
        node["taints"] = [f"t{i}=x:PreferNoSchedule" for i in range(rng.choice((0, 0, 0, 1, 2)))]
    jobs = []
    for i in range(400):
        term = rng.choice(({}, {"by": "rack"}, {"by": "row"})) | {"match": f"app=a{i % 7}"}
        wishes = {"spread": [term | {"soft": True}], "near": [term | {"weight": i % 100 + 1}],
                  "apart": [term | {"weight": 7}], "prefer": [{"match": "rack=b", "weight": 3}],
                  "tolerate": ["t0"]}
        jobs.append({"kind": "job", "name": f"j{i}", "labels": {"app": f"a{rng.randrange(5)}"},
                     "requests": {"cpu": rng.randint(1, 9), "memory": rng.randint(1, 9) << 30},
                     **{key: wish for key, wish in wishes.items() if rng.random() < 0.3}})
    print(dump([*nodes, *jobs]), end="")


if __name__ == "__main__":
    if sys.argv[1] == "wishes":
        print_wishes(Random(1))
    else:
        for seed in range(int(sys.argv[2])):
            {"gang": gang, "plans": plans}[sys.argv[1]](Random(seed))
