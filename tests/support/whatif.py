"""Seeded random streams for clpreempt, cledit and clwhy, judged by brute force and by clcheck."""

import json
import shlex
import sys
from collections.abc import Sequence
from itertools import combinations
from random import Random
from typing import Any

from filters import RESOURCES, Record, attempt, dump, jobs_in, require, run

NOW = 1000


def evictions(text: str) -> dict[str, int]:
    return {job["name"]: len(job["evictions"]) for job in jobs_in(text) if job.get("evictions")}


def price(victims: Sequence[Record]) -> tuple[int, int]:
    return (max(job["priority"] for job in victims), sum(NOW - job["start"] for job in victims))


def fits(nodes: list[Record], staying: list[Record], job: Record) -> Any:
    def room(node: Record) -> Any:
        here = [other["requests"] for other in staying if other["node"] == node["name"]]
        return min((node["capacity"][key] - sum(each[key] for each in here)) // job["requests"][key]
                   for key in RESOURCES)
    return sum(map(room, nodes)) >= job["tasks"]


def full_nodes(rng: Random) -> tuple[list[Record], list[Record]]:
    nodes = [{"kind": "node", "name": f"n{index}", "capacity": dict.fromkeys(RESOURCES, 12)}
             for index in range(rng.randint(1, 3))]
    running: list[Record] = []
    for index in range(12):
        node = rng.choice(nodes)
        job = {"kind": "job", "name": f"j{index}", "priority": rng.randrange(4), "tasks": 1,
               "start": rng.randrange(NOW), "node": node["name"],
               "requests": {key: rng.randint(1, 5) for key in RESOURCES}}
        if fits([node], running, job):
            running.append(job)
    return nodes, running


def cheapest(rng: Random) -> None:
    """The victims cost what the cheapest of all sets that make room costs."""
    nodes, running = full_nodes(rng)
    urgent = {"kind": "job", "name": "urgent", "priority": 3, "tasks": rng.randint(1, 3),
              "requests": {key: rng.randint(3, 9) for key in RESOURCES}}
    lower = [job for job in running if job["priority"] < 3]
    prices = [price(victims) for size in range(len(lower))
              for victims in combinations(lower, size + 1)
              if fits(nodes, [job for job in running if job not in victims], urgent)]
    want = None if fits(nodes, running, urgent) else min(prices, default=None)
    text = dump([{"kind": "cluster", "now": NOW}, *nodes, *running, urgent])
    victims = [job for job in jobs_in(run("clpreempt", text)) if job.get("state") == "evicting"]
    got = price(victims) if victims else None
    require(got == want, f"the victims cost {got}, and the cheapest {want}", text)


def shares(rng: Random) -> None:
    """A job evicts if and only if some set makes room and leaves each tenant its share."""
    nodes, running = full_nodes(rng)
    for job in running:
        job["tenant"] = rng.choice("bbc")
    urgent: Record = {"kind": "job", "name": "urgent", "tenant": "a", "tasks": rng.randint(1, 3),
                      "requests": {key: rng.randint(2, 7) for key in RESOURCES}}

    def cpus(jobs: Sequence[Record], tenants: str) -> int:
        return sum(job["tasks"] * job["requests"]["cpu"]
                   for job in jobs if job["tenant"] in tenants)

    ours = rng.randint(1, 2)
    quotas = {"a": cpus([urgent], "a") - ours, "b": rng.randint(0, 3), "c": rng.randint(0, 3)}
    pool = max(cpus(running, "bc") - sum(quotas.values()), 0) + rng.randint(0, 12)

    def serves(victims: Sequence[Record]) -> bool:
        staying = [job for job in running if job not in victims]
        return (fits(nodes, staying, urgent)
                and cpus([*staying, urgent], "abc") <= pool + sum(quotas.values())
                and all(cpus(staying, job["tenant"]) - quotas[job["tenant"]] >= ours
                        for job in victims))

    tenants = [{"kind": "tenant", "name": name, "parent": "all", "quota": {"cpu": quota},
                "preempt": {"fair": True}} for name, quota in quotas.items()]
    tenants.append({"kind": "tenant", "name": "all", "quota": {"cpu": pool}})
    text = dump([{"kind": "cluster", "now": NOW}, *nodes, *tenants, *running, urgent])
    evicted = evictions(run("clpreempt", text))
    can = any(serves(victims) for size in range(len(running) + 1)
              for victims in combinations(running, size))
    did = serves([job for job in running if job["name"] in evicted])
    require(did if can else not evicted, f"it evicts {evicted}; some set serves: {can}", text)


def draw_job(rng: Random, name: str) -> Record:
    job: Record = {
        "kind": "job", "name": name, "tenant": rng.choice("abc"), "priority": rng.randrange(4),
        "labels": {"app": rng.choice("xy")}, "grace": rng.choice((0, 5, 30)),
        "requests": {"cpu": rng.randint(1, 6), "memory": rng.randint(1, 8)}}
    extras: list[Record] = [
        {"tasks": rng.randint(2, 4)}, {"tasks": 4, "min": rng.randint(1, 3)},
        {"tolerate": ["spot"]}, {"within": "rack"}, {"require": f"rack={rng.choice('ab')}"},
        {"max_per_node": 1}, {"ports": [80]}, {"time_limit": rng.randint(100, 9000)},
        {"gang": f"{name[0]}{rng.randrange(2)}", "tenant": "a"},
        {"apart": [{"match": "app=x", "by": rng.choice(("rack", "host"))}]},
        {"spread": [{"match": "app=y", "by": "rack"}]},
        {"requests": {"cpu": 1, "gpu": rng.choice((0.5, 1, 2))}},
        {"interrupt": rng.choice(("never", "cancel"))}]
    for extra in extras:
        if rng.random() < 0.1:
            job |= extra
    if job.get("min", 0) > job.get("tasks", 1):
        del job["min"]
    return job


def draw_policy(rng: Random) -> list[Record]:
    records: list[Record] = []
    if rng.random() < 0.5:
        policies: list[Record] = [{}, {"reclaim": "any"}, {"reclaim": "lower"}, {"fair": True},
                                  {"within": "any"}]
        records += [{"kind": "tenant", "name": name, "parent": "all",
                     "quota": {"cpu": rng.randint(0, 12)}, "preempt": rng.choice(policies)}
                    for name in "abc"]
    elif rng.random() < 0.4:
        records += [{"kind": "tenant", "name": name, "preempt": {"fair": True}} for name in "abc"]
    if rng.random() < 0.3:
        records.append({"kind": "limit", "name": "few", "per": ["@tenant"], "max_running": 3})
    if rng.random() < 0.3:
        records.append({"kind": "disruption_budget", "name": "x", "match": "app=x", "allowed": 1})
    return records


def busy_cluster(rng: Random) -> str:
    """Jobs that clpack started, and then a queue."""
    nodes = [{"kind": "node", "name": f"n{index}",
              "labels": {"rack": rng.choice("ab"), "host": f"n{index}"},
              "capacity": {"cpu": rng.choice((4, 8, 12)), "memory": 16, "gpu": rng.choice((0, 2))},
              "taints": ["spot=yes:NoSchedule"] if rng.random() < 0.2 else [],
              "unschedulable": rng.random() < 0.1} for index in range(rng.randint(2, 5))]
    first = [draw_job(rng, f"r{index}") for index in range(12)]
    records: list[Record] = [{"kind": "cluster", "now": 0}, *nodes, *draw_policy(rng), *first]
    text = run("clpack | clbind", dump(records))
    kept = [record for record in map(json.loads, text.splitlines())
            if record["kind"] != "summary" and (record["kind"] != "job" or "placement" in record)]
    later = [draw_job(rng, f"w{index}") for index in range(rng.randint(1, 5))]
    return dump([*kept, {"kind": "cluster", "now": 50}, *later])


def settles(rng: Random) -> None:
    """Preemption breaks no rule, its plans start, a rerun adds nobody, and repeated cycles end."""
    text = start = busy_cluster(rng)
    for cycle in range(1, 16):
        out = run("clpreempt", text)
        run("clcheck", out)
        require(evictions(run("clpreempt", out)) == evictions(out), "a rerun evicts more", text)
        planned = {job["name"] for job in jobs_in(out) if job.get("reason") == "preempting"}
        before, text = text, run(f"clbind | clbind --now {50 + 40 * cycle}", out)
        running = {job["name"] for job in jobs_in(text) if job.get("state") == "running"}
        # A job that starts meanwhile may upset the skew that a plan counted on.
        late = planned - running - {job["name"] for job in jobs_in(out) if "spread" in job}
        require(not late, f"{late} evicted and did not start", before)
        if not planned:
            return
    require(False, "evictions never end", start)


def remedies(rng: Random) -> None:
    """Every remedy lets clpack place the job."""
    text = busy_cluster(rng)
    for answer in map(json.loads, run("clwhy --json", text).splitlines()):
        for remedy in answer["remedies"]:
            edit = shlex.join(remedy["edit"])
            command = f"cledit {edit} | clpack --jobs @name={answer['job']} --check"
            require(attempt(command, text).returncode == 0, f"no help: {command}", text)


def edits(rng: Random) -> None:
    """Edits leave a stream that keeps every rule."""
    text = busy_cluster(rng)
    choices = ("--drain n0", "--cordon n1", "--fail n1", "--fail n0 --restore n0", "--add n0",
               "--advance 1h", "--evict @state=running", "--copies 2 --submit w0",
               "--jobs @state=running --request memory=5", "--nodes n0 --taint ill:NoExecute")
    options = " ".join(rng.sample(choices, 2)) + rng.choice(("", " --remove n0"))
    done = attempt(f"cledit {options}", text)
    if "no job matches" not in done.stderr:
        require(done.returncode == 0, f"{options}: {done.stderr}", text)
        checked = attempt("clcheck", done.stdout)
        require(checked.returncode == 0, f"{options}: {checked.stdout}{checked.stderr}", text)


def main() -> None:
    tests = cheapest, shares, settles, remedies, edits
    test = {each.__name__: each for each in tests}[sys.argv[1]]
    first = int(sys.argv[3]) if len(sys.argv) > 3 else 0
    for seed in range(first, first + int(sys.argv[2])):
        test(Random(seed))


if __name__ == "__main__":
    main()
