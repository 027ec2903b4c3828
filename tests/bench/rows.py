"""The rows of the benchmark. Each writes its input, measures, and yields figures."""

import json
import os
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache
from pathlib import Path

import claims
import deep
import kube
import pods
import snapshots
import traces
from measure import HERE, MIB, Bench, Cost, Figure, Obj, ratio, require
from snapshots import Size

EASY = "clreplay --summary --cycle 'clbackfill --depth 1'"
DECIDERS = ("clpreempt", "clgang", "cldrf", "clwhy")
# Every program, as it is run on a snapshot.
PROGRAMS = (
    "climport",
    "cledit --drain zone=a",
    "clfeas",
    "clprio --age 1 --fair-share 100",
    "cldrf",
    "clquota",
    "clgang",
    "clpack",
    "clbackfill",
    "clpreempt",
    "clfrag",
    "clfrag --plan",
    "clscale --derive",
    "clscale --down",
    "clbind",
    "clcheck",
    "clwhy",
    "clwhen",
    "clreport",
    "clplot",
)
MOST_GROWTH, MOST_DEEP_GROWTH = 12, 15
REPLAY = "clreplay --summary"
FAIR_SHARE = f"{REPLAY} --cycle 'clprio --fair-share 100 --age 1 | clbackfill --depth 1'"
# Records, nodes, jobs, the command, and the most that it may cost in copies by jq.
DEEP = {
    "arrays, limit per user": (deep.capped, 100, 20_000, EASY, 3),
    "dependencies": (deep.chains, 100, 20_000, EASY, 3),
    "arrays, fair share": (deep.arrays, 20, 20_000, FAIR_SHARE, 5),
    "held by max_time": (deep.overlong, 150, 20_000, REPLAY, 3),
    "rack-bound gangs": (deep.racks, 640, 10_000, REPLAY, 5),
    "conservative": (deep.batch, 200, 4000, f"{REPLAY} --cycle clbackfill", 10),
    "fair preemption": (deep.teams, 64, 500, f"{REPLAY} --cycle 'clquota | clpreempt'", 25),
    "like slurm": (deep.batch, 150, 3000, f"{REPLAY} --like slurm", 20),
    "like kueue": (deep.teams, 150, 3000, f"{REPLAY} --like kueue", 20),
}


def _worst(figures: Iterable[Figure]) -> Figure:
    return max(figures, key=lambda figure: figure.value or 0)


def _growth(bench: Bench, what: str, small: Cost, large: Cost) -> Iterator[Figure]:
    yield bench.growth(what, small, large, MOST_GROWTH)
    note = f"{large.peak / MIB:.0f} MiB, {small.peak / MIB:.0f} MiB"
    yield Figure(f"{what}: memory", large.peak / small.peak, "x a tenth", note, MOST_GROWTH)


def place(bench: Bench) -> Iterator[Figure]:
    """150,000 pods on 5,000 nodes: of 20 sizes, spread in 50s, or all distinct"""
    nodes, count = bench.scaled(5000, 100), bench.scaled(150_000, 100)

    @cache
    def kube_per_pod(workload: str) -> float:
        return kube.cpu_per_pod(pods.objects(nodes, bench.scaled(1500, 100), workload))

    for workload, least in (("plain", 750), ("spread", 1000), ("distinct", 600)):
        source = bench.write_records("input", pods.records(nodes, count, workload))
        ours = bench.cost("clpack --like kube --check", source).cpu / count
        speedup, note = None, f"{1e6 * ours:.1f} us a pod; KUBE_BIN is not set"
        if os.environ.get("KUBE_BIN"):
            # kube-scheduler's cost does not depend on whether requests repeat.
            theirs = kube_per_pod("spread" if workload == "spread" else "plain")
            speedup, note = theirs / ours, f"{1e6 * ours:.1f} us, {1e6 * theirs:.0f} us"
        yield Figure(workload, speedup, "x faster", note, least=least)


def _against_reference(bench: Bench, policies: dict[str, str], most: float) -> Iterator[Figure]:
    reference = bench.compile(HERE.parent / "support" / "reference.c")
    logs = sorted(bench.logs.glob("*.swf*")) if bench.logs else []
    inputs = [(log.name.split(".swf")[0], traces.cleaned(log, bench.scale)) for log in logs]
    for name, lines in inputs or [("generated", traces.swf(bench.scaled(200_000)))]:
        source = bench.write("input", lines)
        submits = [int(line.split()[1]) for line in source.read_text().splitlines()[1:]]
        for policy, command in policies.items():
            theirs = bench.cost(f"'{reference}' {policy}", source)
            starts = map(int, bench.output.read_text().split()[1::2])
            wait = (sum(starts) - sum(submits)) / len(submits)
            ours = bench.cost(command, source)
            same = abs(bench.totals()["mean_wait"] - wait) < 0.01
            require(same, f"{name}, {policy}: the mean wait is not the reference's {wait:.3f}")
            yield ratio(f"{name}, {policy}", ours, theirs, "reference", most)


def easy(bench: Bench) -> Iterator[Figure]:
    """EASY replay of each log, against a loop that knows only one pool of processors"""
    return _against_reference(bench, {"easy": EASY}, 1.2)


def conservative(bench: Bench) -> Iterator[Figure]:
    """Conservative replay of each log, against the same loop"""
    replan = "clreplay --summary --cycle clbackfill"
    promise = "clreplay --summary --cycle 'clbackfill --promise'"
    return _against_reference(bench, {"replan": replan, "promise": promise}, 1)


def replay(bench: Bench) -> Iterator[Figure]:
    """500,000 jobs of 40 tenants on 1,000 nodes, in daily rushes at 105%, against jq -c ."""
    nodes, tenth = bench.scaled(1000, 10), bench.scaled(50_000)
    small = bench.write_records("tenth", traces.rushes(nodes, tenth))
    large = bench.write_records("input", traces.rushes(nodes, 10 * tenth))
    jq, size = bench.cost("jq -c .", large), large.stat().st_size
    for cycle in ("clpack", "cldrf | clpack", "clbackfill --depth 1"):
        command = f"clreplay --summary --cycle '{cycle}'"
        ours = bench.cost(command, large)
        require(bench.totals()["completed"] == 10 * tenth, f"{cycle}: jobs are left over")
        yield ratio(f"{cycle}: time", ours, jq, "jq", 2)
        note = f"{ours.peak / MIB:.0f} MiB for {size / MIB:.0f} MiB"
        yield Figure(f"{cycle}: memory", ours.peak / size, "x input", note, 4)
        yield _worst(_growth(bench, cycle, bench.cost_beside(ours, command, small), ours))


def _against_jq(
    bench: Bench, name: str, command: str, most: int, *sources: Path
) -> Iterator[Figure]:
    """The sources are a tenth of the input, and all of it."""
    ours = bench.cost(command, sources[1])
    yield ratio(name, ours, bench.cost("jq -c .", sources[1]), "jq", most)
    yield bench.growth(name, bench.cost_beside(ours, command, sources[0]), ours, MOST_DEEP_GROWTH)


def deep_queues(bench: Bench) -> Iterator[Figure]:
    """Replays whose queues grow deep, and clgen's 50,000 jobs on 1,000 nodes, against jq -c ."""
    for name, (records, nodes, jobs, command, most) in DEEP.items():
        tenth = bench.scaled(jobs // 10)
        sources = [bench.write_records(f"{n}", records(nodes, n)) for n in (tenth, 10 * tenth)]
        yield from _against_jq(bench, name, command, most, *sources)
    sources = []
    for count in (bench.scaled(5000), 10 * bench.scaled(5000)):
        bench.cost(f"clgen --nodes 1000 --count {count}", Path(os.devnull))
        sources.append(bench.output.rename(bench.scratch / f"{count}"))
    yield from _against_jq(bench, "clgen", REPLAY, 2, *sources)


def zone_loss(bench: Bench) -> Iterator[Figure]:
    """2,000 nodes that could lose a zone, or that have, with 2,000 unlike pods waiting"""
    nodes, count = bench.scaled(2000, 50), bench.scaled(2400, 60)
    for records, commands, most in (
        (deep.services, ["cledit --survive zone"], 5),
        (deep.lost_zone, ["clwhy", "clfeas --count", "clpack"], 3),
    ):
        sources = [bench.write_records(f"{n}", records(nodes, n * count)) for n in (1, 10)]
        for command in commands:
            yield from _against_jq(bench, command, command, most, *sources)


def long_log(bench: Bench) -> Iterator[Figure]:
    """10 million SWF jobs on 1,024 processors at 80% load, under EASY"""
    tenth = bench.scaled(1_000_000)
    large = bench.cost(EASY, bench.write("input", traces.swf(10 * tenth)))
    require(bench.totals()["completed"] == 10 * tenth, "jobs are left over")
    yield Figure("memory", large.peak / 1e6, "MB", f"{1e5 * large.cpu / tenth:.2f} us a job", 2500)
    small = bench.cost_beside(large, EASY, bench.write("input", traces.swf(tenth)))
    yield bench.growth("growth", small, large, MOST_GROWTH)


def dump(bench: Bench) -> Iterator[Figure]:
    """A 1 GB kubectl dump imported, against jq -c '.items[]'"""
    nodes, count = bench.scaled(5000), bench.scaled(150_000)
    source = bench.write("input", pods.dump(nodes, count))
    ours = bench.cost("climport", source)
    require(bench.totals()["used"] == nodes + count, "objects were left out")
    yield ratio("time", ours, bench.cost("jq -c .items[]", source), "jq", 1)
    yield Figure("memory", ours.peak / MIB, "MiB", f"for {source.stat().st_size / 1e6:.0f} MB", 300)


def upgrade(bench: Bench) -> Iterator[Figure]:
    """1,000 nodes with 30,000 spread pods under 1,000 budgets, upgraded one at a time"""
    nodes = bench.scaled(1000, 10)
    source = bench.write_records("input", pods.deployments(nodes))
    ours = bench.cost("clroll --check --upgrade group=old", source)
    yield Figure("time", ours.cpu, "s", f"{bench.totals()['steps']} steps", 10)
    yield ratio("against a load", ours, bench.cost("climport", source), "climport", None)


def claimed(bench: Bench) -> Iterator[Figure]:
    """A cycle for 10,000 waiting pods on 1,000 nodes of 8 claimed GPUs"""
    nodes, count = bench.scaled(1000, 10), bench.scaled(10_000, 100)
    for name, own in (("from templates", False), ("a claim each", True)):
        source = bench.write_records("input", claims.objects(nodes, count, own))
        ours = bench.cost("clpack --like kube", source)
        placed = bench.output.read_text().count('"state":"assigned"')
        require(placed > count // 4, "too few pods are placed")
        yield Figure(name, ours.cpu, "s", f"{placed} placed", 2)
    source = bench.write_records("input", claims.partitions(nodes, count))
    yield Figure("partitions, as records", bench.cost("clpack", source).cpu, "s", "", 2)


def forecast(bench: Bench) -> Iterator[Figure]:
    """Forecasts for a queue, from 100,000 jobs in 120 days"""
    count = bench.scaled(100_000, 1000)
    bench.cost("clreplay", bench.write("trace", traces.swf(count, speed=3)))
    jobs = [json.loads(line) for line in bench.output.read_text().splitlines()]
    source = bench.write_records("input", jobs)
    last = [job for job in jobs if "start" in job][-count // 20 :]
    now = max(last, key=lambda job: job["start"] - job["submit"])["start"] - 1
    ours = bench.cost(f"clwhen --now {now}", source)
    totals = bench.totals()
    require(totals["basis"]["history"], "nothing was forecast from history")
    yield Figure("time", ours.cpu, "s", f"{totals['waiting']} waiting", 5)


def search(bench: Bench) -> Iterator[Figure]:
    """A site fitted to a log of 20,000 jobs, and its policy tuned"""
    bench.cost("clreplay", bench.write("trace", traces.swf(bench.scaled(20_000, 100), speed=3)))
    records = [json.loads(line) for line in bench.output.read_text().splitlines()]
    logged = (_as_logged(each) for each in records if each["kind"] in ("node", "job"))
    source = bench.write_records("input", logged)
    for program in ("clfit", "cltune"):
        yield Figure(program, bench.cost(program, source).cpu, "s", "over all cores", 60)


def _as_logged(record: Obj) -> Obj:
    if "start" not in record:
        return record
    kept = ("kind", "name", "user", "tasks", "requests", "submit", "duration", "time_limit")
    logged = {"start": record["start"], "end": record["end"]}
    return {key: record[key] for key in kept if key in record} | {"observed": logged}


def _largest(bench: Bench) -> Size:
    return Size(10 * bench.scaled(500), 10 * bench.scaled(15_000), 10 * bench.scaled(100))


def stages(bench: Bench) -> Iterator[Figure]:
    """5,000 nodes, 1,000 tenants and 150,000 jobs, 1,000 of them waiting, against clpack"""
    source = bench.write_records("input", snapshots.plain(_largest(bench)))
    pack = bench.cost("clpack", source)
    for program in DECIDERS:
        yield ratio(program, bench.cost(program, source), pack, "clpack", 3)


def shapes(bench: Bench) -> Iterator[Figure]:
    """The same with many records of one kind: clpack, and the slowest of those four"""
    for name, shape in snapshots.SHAPES.items():
        source = bench.write_records("input", shape(_largest(bench)))
        pack, most = bench.cost("clpack", source), 3 if name in ("quotas", "fair", "pool") else None
        yield ratio(f"{name}: clpack", pack, bench.cost("climport", source), "climport", None)
        yield _worst(
            ratio(f"{name}: {program}", bench.cost(program, source), pack, "clpack", most)
            for program in DECIDERS
        )


def growth(bench: Bench) -> Iterator[Figure]:
    """Every program on that cluster, against a tenth of its nodes, its jobs or its tenants"""
    size = _largest(bench)
    large = bench.write_records("input", snapshots.plain(size))
    tenths = {
        "nodes": replace(size, nodes=size.nodes // 10),
        "jobs": replace(size, jobs=size.jobs // 10),
        "tenants": replace(size, tenants=size.tenants // 10),
    }
    small = {axis: bench.write_records(axis, snapshots.plain(to)) for axis, to in tenths.items()}
    for command in PROGRAMS:
        name, cost = " ".join(command.split()[:2]), bench.cost(command, large)
        yield _worst(
            figure
            for axis, source in small.items()
            for figure in _growth(
                bench, f"{name}, {axis}", bench.cost_beside(cost, command, source), cost
            )
        )
    few, many = (bench.cost(f"clgen --count {of.jobs}", large) for of in (tenths["jobs"], size))
    yield _worst(_growth(bench, "clgen, jobs", few, many))


ROWS: dict[str, Callable[[Bench], Iterator[Figure]]] = {
    row.__name__.replace("_", "-"): row
    for row in (
        place, easy, conservative, replay, deep_queues, zone_loss, long_log, dump, upgrade, claimed,
        forecast, search, stages, shapes, growth
    )
}  # fmt: skip
