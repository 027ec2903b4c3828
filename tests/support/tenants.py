"""Seeded random streams, judged by plain restatements of DRF and of Kueue's quota tree."""

import json
import sys
from fractions import Fraction
from random import Random

from filters import RESOURCES, Record, jobs_after


def expect(got: object, want: object, what: str, records: list[Record]) -> None:
    if got != want:
        print(*map(json.dumps, records), sep="\n")
        sys.exit(f"{what}: got {got}, want {want}")


def pool(size: int) -> Record:
    return {"kind": "node", "name": "pool", "capacity": dict.fromkeys(RESOURCES, size)}


def draw_jobs(rng: Random, tenants: list[Record]) -> list[Record]:
    return [{"kind": "job", "name": f"j{index}", "tenant": rng.choice(tenants)["name"],
             "requests": {key: rng.randint(0, 6) for key in RESOURCES},
             "time_limit": rng.randint(1, 20)} for index in range(rng.randint(2, 30))]


def draw_tree(rng: Random) -> list[Record]:
    tenants: list[Record] = []
    for index in range(rng.randint(1, 7)):
        tenant: Record = {"kind": "tenant", "name": f"t{index}", "weight": rng.randint(1, 3),
                          "quota": {key: rng.randint(0, 9) for key in RESOURCES}}
        if tenants and rng.random() < 0.8:
            tenant["parent"] = rng.choice(tenants)["name"]
        for key in ("borrow", "lend"):
            if rng.random() < 0.4:
                tenant[key] = {rng.choice(RESOURCES): rng.randint(0, 6)}
        tenants.append(tenant)
    return tenants


def drf(rng: Random) -> None:
    """Flat progressive filling on one pool, in exact fractions."""
    tenants: list[Record] = [{"kind": "tenant", "name": f"t{index}", "weight": rng.randint(1, 3)}
                             for index in range(rng.randint(1, 6))]
    size, waiting, order = rng.randint(5, 60), draw_jobs(rng, tenants), []
    records = [pool(size), *tenants, *waiting]
    weight = {tenant["name"]: tenant["weight"] for tenant in tenants}
    used = {name: dict.fromkeys(RESOURCES, 0) for name in weight}
    while waiting:
        job = min(waiting, key=lambda job: Fraction(max(used[job["tenant"]].values()),
                                                    weight[job["tenant"]]))
        waiting.remove(job)
        starts = all(sum(each[key] for each in used.values()) + job["requests"][key] <= size
                     for key in RESOURCES)
        for key in RESOURCES:
            used[job["tenant"]][key] += starts * job["requests"][key]
        order.append((job["name"], starts))
    for command in ("cldrf | clpack", "clpack | cldrf"):
        jobs = sorted(jobs_after(command, records).values(), key=lambda job: job["rank"])
        got = [(job["name"], job.get("state") == "assigned") for job in jobs]
        expect(got, order, command, records)


def overdraft(tenants: list[Record], tenant: Record, jobs: list[Record],
              key: str) -> tuple[int, int, bool]:
    """Returns what the subtree lends, what it takes from its parent, and whether it is over."""
    below = [overdraft(tenants, child, jobs, key) for child in tenants
             if child.get("parent") == tenant["name"]]
    total = tenant["quota"][key] + sum(each[0] for each in below)
    used = (sum(job["requests"][key] for job in jobs if job["tenant"] == tenant["name"])
            + sum(each[1] for each in below))
    kept = max(0, total - tenant.get("lend", {}).get(key, total))
    borrow = tenant.get("borrow", {}).get(key, used) if "parent" in tenant else 0
    over = used > total + borrow or any(each[2] for each in below)
    return total - kept, max(0, used - kept), over


def is_legal(tenants: list[Record], jobs: list[Record]) -> bool:
    return not any(overdraft(tenants, root, jobs, key)[2]
                   for root in tenants if "parent" not in root for key in RESOURCES)


def quota(rng: Random) -> None:
    """clpack takes each job that keeps the tree legal, and clquota leaves out none that would."""
    tenants = draw_tree(rng)
    jobs = draw_jobs(rng, tenants)
    taken: list[Record] = []
    records = [pool(1000), *tenants, *jobs]
    for job in jobs:
        if is_legal(tenants, [*taken, job]):
            taken.append(job)
    placed = jobs_after("clpack", records)
    got = [name for name, job in placed.items() if job.get("state") == "assigned"]
    expect(got, [job["name"] for job in taken], "clpack", records)
    judged = jobs_after("clquota", records).values()
    admitted = [job for job in judged if job.get("state") == "admitted"]
    expect(is_legal(tenants, admitted), True, "clquota keeps the quotas", records)
    expect([job["name"] for job in judged if job not in admitted
            and is_legal(tenants, [*admitted, job])], [], "clquota leaves out", records)


def plans(rng: Random) -> None:
    """Each job is planned at the first instant at which quotas and a limit hold throughout."""
    tenants, most = draw_tree(rng), rng.randint(1, 5)
    jobs = draw_jobs(rng, tenants)[:15]
    spans: list[tuple[int, int, Record]] = []
    records = [pool(1000), {"kind": "limit", "name": "count", "max_running": most}, *tenants, *jobs]

    def has_room(job: Record, instant: int) -> bool:
        beside = [other for start, end, other in spans if start <= instant < end]
        return len(beside) < most and is_legal(tenants, [*beside, job])

    planned = jobs_after("clbackfill", records)
    for job in jobs:
        first = next((time for time in sorted({0, *(end for _, end, _ in spans)}) if all(
            has_room(job, instant) for instant in (time, *(start for start, _, _ in spans))
            if time <= instant < time + job["time_limit"])), None)
        got = planned[job["name"]]
        expect(0 if got.get("state") == "assigned" else got.get("plan", {}).get("start"), first,
               f"the start of {job['name']}", records)
        if first is not None:
            spans.append((first, first + job["time_limit"], job))


def draw_limit(rng: Random, index: int) -> Record:
    limit: Record = {"kind": "limit", "name": f"l{index}"}
    keys: list[Record] = [
        {"per": ["@tenant"]}, {"nodes": "side=0"}, {"match": "@tenant!=t0"},
        {"max": {rng.choice(RESOURCES): rng.randint(5, 30)}}, {"max": {"nodes": 2, "seat": 3}},
        {"max_per_job": {"nodes": 2, "memory": 12}}, {"max_running": rng.randint(1, 5)},
        {"max_per_node": {"cpu": 4}}, {"min_per_job": {"cpu": 2}},
        {"max_time": 15}, {"max_hours": {"cpu": 0.05}}]
    for key in rng.sample(keys, 3):
        limit |= key
    return limit


def rules(rng: Random) -> None:
    """No order of stages breaks a quota or limit, whatever their kinds, as clcheck sees them."""
    tenants = draw_tree(rng)
    for tenant in tenants:
        tenant["quota"] = {key: 4 * amount for key, amount in tenant["quota"].items()}
        tenant["fifo"] = rng.random() < 0.2
        if rng.random() < 0.3:
            tenant["flavors"] = [{"name": f"f{side}", "nodes": f"side={side}",
                                  "quota": {"cpu": rng.randint(0, 12)}} for side in (0, 1)]
    jobs = draw_jobs(rng, tenants)
    extras: list[Record] = [
        {"tasks": 3}, {"tasks": 4, "min": 2}, {"node_requests": {"memory": 2}}, {"gang": "g"},
        {"charges": {"seat": 1}}, {"max_per_node": 1}, {"require": "side=0"}]
    for job in jobs:
        for extra in extras:
            if rng.random() < 0.15:
                job |= extra
    nodes = [{**pool(12), "name": f"n{index}", "labels": {"side": str(index % 2)}}
             for index in range(4)]
    limits = [draw_limit(rng, index) for index in range(rng.randint(0, 3))]
    stages = rng.choices(["clquota", "cldrf", "clpack", "clbackfill", "clprio --small 1"], k=4)
    jobs_after(" | ".join([*stages, "clcheck"]), [*nodes, *tenants, *limits, *jobs])


def replay(rng: Random) -> None:
    """The stages decide the same in process as they do as filters."""
    tenants = draw_tree(rng)
    jobs = [{**job, "submit": rng.randint(0, 3) * 5, "duration": 5 * rng.randint(1, 3),
             "time_limit": 15} for job in draw_jobs(rng, tenants)[:14]]
    records = [pool(12), {"kind": "limit", "name": "cap", "per": ["@tenant"], "max_submitted": 4},
               *tenants, *jobs]
    stages = rng.choice((["cldrf", "clbackfill --depth 1"], ["cldrf", "clquota", "clpack"],
                         ["clprio --fair-share 9 --half-life 10", "clpack"]))
    cycles = (" | ".join(prefix + stage for stage in stages) for prefix in ("", "env "))
    inside, outside = ({name: (job.get("state"), job.get("start"))
                        for name, job in jobs_after(f"clreplay --cycle '{cycle}'", records).items()}
                       for cycle in cycles)
    expect(inside, outside, f"{stages} in process", records)


if __name__ == "__main__":
    check = {each.__name__: each for each in (drf, quota, plans, rules, replay)}[sys.argv[1]]
    for seed in range(int(sys.argv[2])):
        check(Random(seed))
