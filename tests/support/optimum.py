"""The repacker against GLPK, on small random inputs. Usage: optimum.py CHECK [SEEDS]"""

import json
import re
import subprocess
import sys
import tempfile
from pathlib import Path
from random import Random

from filters import RESOURCES, Record, dump, run
from placing import amounts


def solve(objective, rows, binaries=()):
    """The least value of a linear program in CPLEX's format, or None if it has no solution."""
    lines = ["Minimize", objective, "Subject To", *rows]
    lines += ["Binary", *binaries] * bool(binaries)
    with tempfile.TemporaryDirectory() as folder:
        problem, answer = Path(folder, "lp"), Path(folder, "answer")
        problem.write_text("\n".join([*lines, "End\n"]))
        subprocess.run(["glpsol", "--lp", problem, "-o", answer], check=True, capture_output=True)
        text = answer.read_text()
    if not re.search(r"Status: +(INTEGER )?OPTIMAL", text):
        return None
    return float(re.findall(r"obj = (\S+)", text)[0])


def linear(terms):
    return " ".join(f"{factor:+} {name}" for factor, name in terms)


def cheapest(nodes, jobs, pools=()):
    """The least price of nodes that hold all the jobs. A pool is some nodes and a cap on them."""
    at = {
        (job["name"], node["name"]): f"{job['name']}_{node['name']}"
        for job in jobs
        for node in nodes
    }
    rows = [linear((1, at[job["name"], node["name"]]) for node in nodes) + " = 1" for job in jobs]
    for node, following in zip(nodes, [*nodes[1:], {}], strict=True):
        name = node["name"]
        for resource in RESOURCES:
            load = linear((job["requests"][resource], at[job["name"], name]) for job in jobs)
            rows.append(f"{load} - {node['capacity'][resource]} {name} <= 0")
        loners = [(1, at[job["name"], name]) for job in jobs if "apart" in job]
        rows.append(f"{linear(loners)} - {name} <= 0")
        rows += [
            f"{at[job['name'], name]} = 0"
            for job in jobs
            if job.get("require") not in (None, f"zone={node['labels']['zone']}")
        ]
        if following | {"name": name} == node:  # Of equal nodes, the first are used.
            rows.append(f"{name} - {following['name']} >= 0")
    rows += [linear((1, node["name"]) for node in pool) + f" <= {cap}" for pool, cap in pools]
    names = [node["name"] for node in nodes]
    return solve(
        linear((node["price"], node["name"]) for node in nodes), rows, [*names, *at.values()]
    )


def sorts(rng, count):
    return [
        {
            "capacity": amounts(rng, 8, 16),
            "price": rng.randint(2, 9),
            "labels": {"zone": "ab"[index % 2]},
        }
        for index in range(count)
    ]


def nodes_of(sort, prefix, count):
    return [{"kind": "node", "name": f"{prefix}n{index}", **sort} for index in range(count)]


def workload(rng, count):
    rules: tuple[Record, ...] = (
        {},
        {},
        {},
        {"require": "zone=a"},
        {"labels": {"app": "db"}, "apart": [{"match": "app=db"}]},
    )
    return [
        {"kind": "job", "name": f"j{index}", "requests": amounts(rng, 1, 7), **rng.choice(rules)}
        for index in range(count)
    ]


def output_of(pipeline, records):
    """The stream must keep the rules. Returns its records."""
    text = dump(records)
    for command in pipeline:
        text = run(command.split(), text)
    run(["clcheck"], text)
    return [json.loads(line) for line in text.splitlines()]


def totals_of(command, records):
    return output_of([command], records)[-1]["totals"]


def fewest(rng):
    """A small input gets the optimum, and the proof of it."""
    uniform = rng.random() < 0.5
    kinds = [sort | {"price": 1} if uniform else sort for sort in sorts(rng, rng.randint(1, 3))]
    nodes = [node for index, sort in enumerate(kinds) for node in nodes_of(sort, f"s{index}", 4)]
    jobs = workload(rng, rng.randint(4, 9))
    best, totals = cheapest(nodes, jobs), totals_of("clpack --fewest", nodes + jobs)
    assert (best is None) == (totals["waiting"] > 0), (best, totals)
    if best is not None:
        assert totals["price"] == best and totals["optimal"], (best, totals)


def triplets(rng):
    """Nodes that were each cut into three jobs are put together again."""
    resources, count = ("cpu", "memory", "disk"), 50

    def thirds():
        first = rng.randint(25, 45)
        second = rng.randint(25, (100 - first) // 2)
        return rng.sample([first, second, 100 - first - second], 3)

    parts = [part for _ in range(count) for part in zip(thirds(), thirds(), thirds(), strict=True)]
    rng.shuffle(parts)
    whole = dict.fromkeys(resources, 100)
    records = [{"kind": "node", "name": "n", "copies": 2 * count, "capacity": whole}]
    records += [
        {"kind": "job", "name": f"j{index}", "requests": dict(zip(resources, part, strict=True))}
        for index, part in enumerate(parts)
    ]
    totals = totals_of("clpack --fewest", records)
    assert (totals["nodes_used"], totals["waiting"]) == (count, 0), totals


def offers(rng):
    """The same for new nodes, after their overhead and within both caps."""
    records, nodes = [], []
    for index, sort in enumerate(sorts(rng, 3)):
        cap, pool = rng.randint(1, 4), {"pool": "p", "max_pool_nodes": 3} if index < 2 else {}
        records.append(
            {
                "kind": "offer",
                "name": f"s{index}",
                **sort,
                **pool,
                "max_nodes": cap,
                "overhead": {"cpu": 1},
            }
        )
        left = sort["capacity"] | {"cpu": sort["capacity"]["cpu"] - 1}
        nodes += nodes_of(sort | {"capacity": left}, f"s{index}", cap)
    jobs = workload(rng, rng.randint(4, 8))
    best = cheapest(nodes, jobs, [([node for node in nodes if node["name"] < "s2"], 3)])
    totals = totals_of("clscale", records + jobs)
    assert (best is None) == (totals["waiting"] > 0), (best, totals)
    if best is not None:
        assert totals["price"] == totals["lower_bound"] == best, (best, totals)


def retiring(rng):
    """The optimum lies between the bound and the result."""
    nodes = [
        node for index, sort in enumerate(sorts(rng, 2)) for node in nodes_of(sort, f"s{index}", 3)
    ]
    stream = output_of(["clpack --score least-allocated", "clbind"], nodes + workload(rng, 7))
    jobs = [record for record in stream if record.get("state") == "running"]
    best, totals = cheapest(nodes, jobs), totals_of("clscale --down", nodes + jobs)
    assert totals["lower_bound"] <= best <= totals["remaining"], (best, totals)


def relaxation(rng):
    """With too many jobs for a proof, the bound is about that of the linear relaxation."""
    kinds = [
        {
            "kind": "offer",
            "name": f"s{index}",
            "capacity": amounts(rng, 8, 99),
            "price": rng.randint(10, 99),
        }
        for index in range(5)
    ]
    jobs = [
        {"kind": "job", "name": f"j{index}", "requests": amounts(rng, 1, 7)} for index in range(300)
    ]
    rows = [
        linear((kind["capacity"][resource], kind["name"]) for kind in kinds)
        + f" >= {sum(job['requests'][resource] for job in jobs)}"
        for resource in RESOURCES
    ]
    least = solve(linear((kind["price"], kind["name"]) for kind in kinds), rows)
    totals = totals_of("clscale --steps 1000000", kinds + jobs)
    assert 0.995 * least <= totals["lower_bound"] <= totals["price"], (least, totals)


if __name__ == "__main__":
    checks = (fewest, triplets, offers, retiring, relaxation)
    check = {each.__name__: each for each in checks}[sys.argv[1]]
    for seed in range(int(sys.argv[2]) if sys.argv[2:] else 100):
        try:
            check(Random(seed))
        except AssertionError as error:
            sys.exit(f"seed {seed}: {error}")
