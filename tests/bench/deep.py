"""Everyday workloads whose queues grow deep. Each takes its numbers of nodes and of jobs."""

import math
from collections.abc import Iterator
from random import Random

from measure import Obj

HOUR = 3600


def _log_uniform(rng: Random, low: float, high: float) -> int:
    return int(math.exp(rng.uniform(math.log(low), math.log(high))))


def _machine(nodes: int, **capacity: object) -> Iterator[Obj]:
    for index in range(nodes):
        labels = {"zone": f"z{index // 16 % 3}", "rack": f"r{index // 16}"}
        yield {"kind": "node", "name": f"n{index}", "capacity": capacity, "labels": labels}


def _arriving(rng: Random, jobs: list[Obj], resource: str, total: int) -> Iterator[Obj]:
    """The jobs, with run times and 20 tenants, at 110% of what the machine has of the resource."""
    for job in jobs:
        job["duration"] = _log_uniform(rng, 120, 12 * HOUR)
    work = sum(job["tasks"] * job["requests"][resource] * job["duration"] for job in jobs)
    clock = 0.0
    for index, job in enumerate(jobs):
        clock += rng.expovariate(1.1 * total * len(jobs) / work)
        limit = HOUR * math.ceil(job["duration"] * rng.uniform(1, 3) / HOUR)
        owner = {"name": f"j{index}", "tenant": f"t{_log_uniform(rng, 1, 21)}"}
        yield {"kind": "job", **owner, "submit": int(clock), "time_limit": limit, **job}


def arrays(nodes: int, count: int) -> Iterator[Obj]:
    """30 users submit arrays of up to 1,000 jobs, faster than they can run."""
    yield from _machine(nodes, cpu=64, memory="256Gi")
    rng, index, clock = Random(1), 0, 0.0
    while index < count:
        clock += rng.expovariate(1 / 600)
        user, cpu = f"u{rng.randrange(30)}", rng.choice((1, 2, 4, 8))
        array = {"user": user, "tenant": user, "requests": {"cpu": cpu}, "submit": int(clock)}
        for _ in range(min(rng.randint(100, 1000), count - index)):
            index += 1
            run = {"duration": _log_uniform(rng, 600, 2 * HOUR), "time_limit": 4 * HOUR}
            yield {"kind": "job", "name": f"j{index}", **array, **run}


def capped(nodes: int, count: int) -> Iterator[Obj]:
    yield {"kind": "limit", "name": "each", "per": ["@user"], "max_running": 50}
    yield from arrays(nodes, count)


def chains(nodes: int, count: int) -> Iterator[Obj]:
    """Workflows of five steps, all submitted at once."""
    yield from _machine(nodes, cpu=64, memory="256Gi")
    rng = Random(1)
    for index in range(count):
        step = {"requests": {"cpu": (4, 16, 8, 2, 1)[index % 5]}, "submit": 0}
        step |= {"duration": _log_uniform(rng, 120, 2 * HOUR), "time_limit": 4 * HOUR}
        after = {"after": [f"j{index - 1}"]} if index % 5 else {}
        yield {"kind": "job", "name": f"j{index}", **step, **after}


def batch(nodes: int, count: int) -> Iterator[Obj]:
    """Seven jobs in ten take part of a node, and the others up to 16 whole ones."""
    yield from _machine(nodes, cpu=64, memory="256Gi")
    rng, jobs = Random(1), []
    for _ in range(count):
        whole = rng.random() >= 0.7
        cpu = 64 if whole else rng.choice((1, 2, 4, 8, 16, 32))
        tasks = min(rng.choice((1, 1, 2, 2, 4, 8, 16)), nodes) if whole else 1
        requests = {"cpu": cpu, "memory": f"{cpu * rng.choice((1, 2, 4))}Gi"}
        jobs.append({"tasks": tasks, "requests": requests})
    yield from _arriving(rng, jobs, "cpu", 64 * nodes)


def overlong(nodes: int, count: int) -> Iterator[Obj]:
    """The same, where a limit on time keeps 96 jobs in 100 from ever starting."""
    yield {"kind": "limit", "name": "short", "max_time": 40 * HOUR}
    for index, record in enumerate(batch(nodes, count)):
        is_held = record["kind"] == "job" and index % 25
        yield record | ({"time_limit": 41 * HOUR + index} if is_held else {})


def _training(nodes: int, count: int, keys: Obj) -> Iterator[Obj]:
    yield from _machine(nodes, cpu=96, gpu=8)
    rng, jobs = Random(1), []
    for _ in range(count):
        whole = rng.random() >= 0.8
        gpus = 8 if whole else rng.choice((1, 1, 1, 2, 4))
        tasks = min(rng.choice((2, 2, 4, 8)), nodes) if whole else 1
        job = {"tasks": tasks, "requests": {"gpu": gpus, "cpu": 8 * gpus}}
        jobs.append(job | {"priority": rng.choice((0, 0, 0, 10, 100)), **keys})
    yield from _arriving(rng, jobs, "gpu", 8 * nodes)


def teams(nodes: int, count: int) -> Iterator[Obj]:
    """Training jobs of 20 teams, which borrow each other's GPUs and evict for fair shares."""
    yield {"kind": "tenant", "name": "org"}
    for number in range(1, 21):
        policy = {"quota": {"gpu": 8 * nodes // 20}, "preempt": {"reclaim": "any", "fair": True}}
        yield {"kind": "tenant", "name": f"t{number}", "parent": "org", **policy}
    yield from _training(nodes, count, {"interrupt": "checkpoint"})


def racks(nodes: int, count: int) -> Iterator[Obj]:
    """Training jobs, each of which must be inside one rack."""
    yield {"kind": "cluster", "topology": ["zone", "rack"]}
    yield from _training(nodes, count, {"within": "rack"})


def services(nodes: int, count: int) -> Iterator[Obj]:
    """Running replicas, each app's on separate nodes and spread over three zones."""
    yield from _machine(nodes, cpu=32, memory="128Gi", pods=110)
    rng, free = Random(1), [32_000] * nodes
    for app in range(count // 6):
        milli, first = rng.choice((250, 500, 1000, 1000, 2000, 4000)), rng.randrange(nodes)
        match = f"app=a{app}"
        terms = {"apart": [{"match": match}]}
        terms |= {"spread": [{"match": match, "by": "zone", "max_skew": 2}]}
        for replica in range(rng.randint(2, 10)):
            node = (first + 16 * replica + replica // 3) % nodes
            if free[node] >= milli:
                free[node] -= milli
                pod = {"name": f"a{app}-{replica}", "labels": {"app": f"a{app}"}}
                requests = {"cpu": f"{milli}m", "memory": f"{3 * milli}Mi"}
                yield {"kind": "job", **pod, "node": f"n{node}", "requests": requests, **terms}


def lost_zone(nodes: int, count: int) -> Iterator[Obj]:
    """The same with a zone down, and a quarter of its pods waiting, no two of them alike."""
    for index, record in enumerate(services(nodes, count)):
        if record["kind"] == "node":
            yield record | ({"down": True} if record["labels"]["zone"] == "z0" else {})
        elif int(record["node"][1:]) // 16 % 3:
            yield record
        elif index % 4 == 0:
            del record["node"]
            yield record | {"requests": record["requests"] | {"memory": f"{1000 + index}Mi"}}
