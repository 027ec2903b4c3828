"""A nearly full cluster with a queue, plain or with many records of one kind."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from random import Random

from measure import Obj

NOW, HOUR = 100_000, 3600
RACK, REPLICAS = 20, 50
# Half cores of the running jobs on a node, over and over. They fill 95% of it.
HALF_CORES = (1, 2, 4, 8, 4)


@dataclass(frozen=True)
class Size:
    nodes: int
    jobs: int
    tenants: int

    @property
    def waiting(self) -> int:
        return max(self.jobs // 150, 2)

    @property
    def running(self) -> int:
        return self.jobs - self.waiting

    @property
    def apps(self) -> int:
        return max(self.jobs // REPLICAS, 1)

    @property
    def racks(self) -> int:
        return -(-self.nodes // RACK)


def _nodes(size: Size) -> Iterator[Obj]:
    cores = 2 * -(-size.running // size.nodes) + 2
    for index in range(size.nodes):
        yield {
            "kind": "node",
            "name": f"n{index}",
            "capacity": {"cpu": cores, "memory": f"{4 * cores}Gi"},
            "labels": {"zone": "abc"[index // RACK % 3], "rack": f"r{index // RACK}"},
        }


def _job(size: Size, rng: Random, index: int) -> Obj:
    job: Obj = {
        "kind": "job",
        "name": f"j{index}",
        "tenant": f"t{rng.randrange(size.tenants)}",
        "labels": {"app": f"a{rng.randrange(size.apps)}"},
        "priority": 100 * rng.randrange(4),
        "time_limit": HOUR * rng.randint(2, 24),
        "duration": 2 * HOUR - rng.randrange(600),
    }
    if index < size.running:
        halves, start = HALF_CORES[index // size.nodes % 5], NOW - rng.randrange(HOUR)
        requests = {"cpu": halves / 2, "memory": f"{halves * rng.choice((1, 2))}Gi"}
        node = f"n{index % size.nodes}"
        return job | {"requests": requests, "submit": start - 60, "start": start, "node": node}
    cpu = rng.choice((1, 2, 4, 8, 16))
    job |= {"requests": {"cpu": cpu, "memory": f"{cpu * rng.choice((1, 2, 4))}Gi"}}
    job |= {"submit": NOW - rng.randrange(HOUR)}
    return job | ({"tasks": 4, "within": "rack"} if index % 10 == 0 else {})


def plain(size: Size) -> Iterator[Obj]:
    """One job in 150 waits, with one of 15 sizes; a tenth of those need four tasks in a rack."""
    yield {"kind": "cluster", "now": NOW, "topology": ["zone", "rack"]}
    yield from _nodes(size)
    rng = Random(1)
    for index in range(size.tenants):
        yield {"kind": "tenant", "name": f"t{index}", "weight": 1 + index % 3}
    for index in range(size.jobs):
        yield _job(size, rng, index)


def _edited(size: Size, edit: Callable[[Obj, int], Obj], running: bool = False) -> Iterator[Obj]:
    """The plain cluster, with keys added to each waiting job, or to each job."""
    for record in plain(size):
        if record["kind"] == "job" and (running or "node" not in record):
            record |= edit(record, int(record["name"][1:]))
        yield record


def distinct(size: Size) -> Iterator[Obj]:
    """No two waiting jobs ask for the same, and few fit."""
    rng = Random(2)
    return _edited(
        size, lambda _, i: {"requests": {"cpu": f"{rng.randint(4000, 16000)}m", "memory": 1000 * i}}
    )


def gangs(size: Size) -> Iterator[Obj]:
    """The waiting jobs form four gangs, and one more job has a task for every other node."""
    for record in plain(size):
        if record["kind"] == "job" and "node" not in record:
            record.pop("within", None)
            gang = int(record["name"][1:]) % 4
            record |= {"gang": f"g{gang}", "tasks": 1, "priority": 100 * gang}
            record |= {"requests": {"cpu": 2 << gang}}
        yield record
    wide = {"tasks": max(size.nodes // 2, 1), "requests": {"cpu": 8}, "priority": 300}
    yield {"kind": "job", "name": "wide", "duration": HOUR, "time_limit": HOUR, **wide}


def racks(size: Size) -> Iterator[Obj]:
    """Every waiting job needs eight tasks in a rack."""
    return _edited(size, lambda *_: {"tasks": 8, "within": "rack"})


def fair(size: Size) -> Iterator[Obj]:
    """Tenants may evict to even out their shares."""
    for record in plain(size):
        yield record | ({"preempt": {"fair": True}} if record["kind"] == "tenant" else {})


def budgets(size: Size) -> Iterator[Obj]:
    """Each app has a disruption budget."""
    yield from plain(size)
    for app in range(size.apps):
        budget = {"match": f"app=a{app}", "max_unavailable": "20%"}
        yield {"kind": "disruption_budget", "name": f"a{app}", **budget}


def quotas(size: Size) -> Iterator[Obj]:
    """Tenants have quotas, and borrow in cohorts of twenty."""
    for record in plain(size):
        if record["kind"] == "tenant":
            cohort = int(record["name"][1:]) // 20
            record |= {"parent": f"c{cohort}", "quota": {"cpu": 2 * size.jobs // size.tenants}}
            record |= {"preempt": {"reclaim": "any"}}
        yield record
    for cohort in range(-(-size.tenants // 20)):
        yield {"kind": "tenant", "name": f"c{cohort}"}


def limits(size: Size) -> Iterator[Obj]:
    """Each tenant has a limit of its own, and one limit holds for each app."""
    yield from plain(size)
    yield {"kind": "limit", "name": "apps", "per": ["app"], "max_running": 2 * REPLICAS}
    for tenant in range(size.tenants):
        limit = {"match": f"@tenant=t{tenant}", "max": {"cpu": 3 * size.jobs // size.tenants}}
        yield {"kind": "limit", "name": f"t{tenant}", **limit}


def reservations(size: Size) -> Iterator[Obj]:
    """Each rack has an hour of maintenance to come."""
    yield from plain(size)
    for rack in range(size.racks):
        start = NOW + HOUR * (24 + rack % 24) - HOUR * 12 * (rack % 2)
        span = {"start": start, "end": start + HOUR}
        yield {"kind": "reservation", "name": f"r{rack}", "nodes": f"rack=r{rack}", **span}


def dependencies(size: Size) -> Iterator[Obj]:
    """The waiting jobs form one chain, and a last job waits for all the running ones."""
    yield from _edited(size, lambda _, index: {"after": [f"j{index - 1}"]})
    after = [f"j{index}" for index in range(size.running)]
    yield {"kind": "job", "name": "last", "after": after, "duration": 60, "time_limit": 60}


def selectors(size: Size) -> Iterator[Obj]:
    """Each waiting job avoids a node of its own and prefers a rack."""

    def terms(_: Obj, index: int) -> Obj:
        prefer = [{"match": f"rack=r{index % size.racks}", "weight": 10}]
        return {"require": f"zone in (a,b),@name!=n{index % size.nodes}", "prefer": prefer}

    return _edited(size, terms)


def affinity(size: Size) -> Iterator[Obj]:
    """Every job would keep off the nodes of its app, and waiting ones spread over zones."""

    def terms(job: Obj, _: int) -> Obj:
        match = f"app={job['labels']['app']}"
        if "node" in job:
            return {"apart": [{"match": match, "weight": 50}]}
        spread = [{"match": match, "by": "zone", "max_skew": 10}]
        return {"apart": [{"match": match}], "spread": spread}

    return _edited(size, terms, running=True)


def pool(size: Size) -> Iterator[Obj]:
    """One node runs every job, as in a log that knows only processors."""
    for record in plain(Size(1, size.jobs, size.tenants)):
        if record["kind"] == "node":
            record["capacity"]["cpu"] = sum(HALF_CORES) * size.running // 10 + 2 * size.waiting
        yield record


SHAPES: dict[str, Callable[[Size], Iterator[Obj]]] = {
    shape.__name__: shape
    for shape in (
        distinct,
        gangs,
        racks,
        fair,
        budgets,
        quotas,
        limits,
        reservations,
        dependencies,
        selectors,
        affinity,
        pool,
    )
}
