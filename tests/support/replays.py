"""Random replays, compared with the same stages as real filters, or with reference.c."""

import json
import sys
from pathlib import Path
from random import Random
from tempfile import NamedTemporaryFile

from filters import Record, attempt, dump, jobs_in, require, run

CYCLES = [
    "clpack",
    "cldrf | clgang | clpack",
    "clpack | clpreempt",
    "clquota | clpack | clpreempt",
    "clbackfill --depth 1",
    "clprio --age 600 | clbackfill",
    "clbackfill --promise",
    "clbackfill --depth 2 | clpreempt",
    "cldrf | clpack --bypass 2",
    "clquota | clgang | clbackfill",
    "clpack | cldrf | clgang",
    "clprio --fair-share 5 --half-life 60 | clquota | clbackfill --promise | clpreempt",
    "clfeas | cldrf | clgang | clpack | clpreempt",
]
POLICIES = {
    "fcfs": "clpack --bypass 0",
    "easy": "clbackfill --depth 1",
    "sjbf": "clbackfill --depth 1 --fill shortest",
    "replan": "clbackfill --depth all",
    "promise": "clbackfill --depth all --promise",
}
LIMITS: list[Record] = [
    {"max": {"nodes": 1}},
    {"max": {"cpu": 7}},
    {"max": {"cpu": 4}, "nodes": "rack=a"},
    {"max_running": 2},
    {"max_hours": {"cpu": 0.08}},
    {"max_per_job": {"cpu": 6, "nodes": 2}, "on_exceed": "reject"},
    {"max_submitted": 3},
]
FLAVORS = [{"name": rack, "nodes": f"rack={rack}", "quota": {"cpu": 6}} for rack in "ab"]
COMPARED = ("state", "start", "end", "ready", "admitted", "placement", "attempt", "reason")


def random_job(rng: Random, index: int, chances: list[float]) -> Record:
    job: Record = {
        "kind": "job",
        "name": f"j{index}",
        "tenant": rng.choice("xy"),
        "priority": rng.randrange(3),
        "submit": rng.randrange(0, 60, 5),
        "duration": rng.randint(0, 40),
        "time_limit": rng.randint(10, 60),
        "labels": {"app": rng.choice("pq")},
        "requests": {"cpu": rng.randint(1, 4)},
    }
    extras: list[Record] = [
        {"tasks": 3, "min": rng.randint(1, 3)},
        {"within": "rack"},
        {"grace": 4, "startup": 2},
        {"interrupt": rng.choice(("checkpoint", "never", "cancel")), "checkpoint": 5},
        {"retries": 1, "backoff": 3},
        {"requests": {"gpu": rng.choice((0.5, 1))}},
        {"spread": [{"match": "app=p", "by": "rack", "max_skew": 1}]},
        {"apart": [{"match": "app=q"}]},
        {"near": [{"match": f"app={rng.choice('pq')}", "by": "rack"}]},
        {"spread": [{"match": f"app={rng.choice('pq')}"}], "tasks": rng.randint(3, 4)},
        dict([rng.choice((("ports", [80]), ("exclusive", True), ("max_per_node", 1)))]),
        {"recur": {"every": 25, "count": 2, "overlap": rng.choice(("allow", "forbid", "replace"))}},
        {"gang": rng.choice("gh")},
        {"charges": {"seat": rng.randint(1, 2)}},
        {"after": [{"job": f"j{rng.randrange(index)}", "on": "any"}] if index else []},
        {"after": [f"j{rng.randrange(index)}"] if index else []},
    ]
    for extra, chance in zip(extras, chances, strict=False):
        if rng.random() < chance:
            job |= extra
    return job


def random_reservation(rng: Random, name: str) -> Record:
    start, guests = rng.randint(0, 40), f"app={rng.choice('pq')}"
    record = {"kind": "reservation", "name": name, "nodes": f"rack={rng.choice('ab')}",
              "start": start, "end": start + rng.randint(5, 40)}
    for extra in (
        rng.choice(({"for": guests}, {"for": guests, "binds": guests}, {"open_to": guests})),
        rng.choice(({"every": 60}, {"every": 60}, {"ahead": 15})),
        {"parts": [{"resources": {"cpu": rng.randint(1, 3)}}]},
        {"charges": {"seat": rng.randint(1, 2)}},
    ):
        record |= extra if rng.random() < 0.6 else {}
    return record


def random_trace(rng: Random) -> str:
    records: list[Record] = [
        {
            "kind": "node",
            "name": f"n{index}",
            "labels": {"rack": rng.choice("ab")},
            "capacity": {"cpu": rng.choice((4, 8)), "gpu": rng.choice((0, 2))},
        }
        for index in range(rng.randint(2, 3))
    ]
    time = rng.randint(1, 50)
    extras: list[list[Record]] = [
        [{"kind": "tenant", "name": "x", "quota": {"cpu": 8}}],
        [{"kind": "tenant", "name": "y", "flavors": FLAVORS}],
        [{"kind": "gang", "name": "g", "min": 2}],
        [{"kind": "disruption_budget", "name": "b", "match": "app=p", "max_unavailable": 1}],
        [{"kind": "limit", "name": "l", "per": ["@tenant"], **rng.choice(LIMITS)}],
        [{"kind": "reservation", "name": "r", "nodes": "rack=a", "start": 30, "end": 45}],
        [random_reservation(rng, "s")],
        [random_reservation(rng, "t"), {"kind": "limit", "name": "seats", "max": {"seat": 3}}],
        [
            {"kind": "event", "name": name, "time": at, "action": action, "nodes": "@name=n0"}
            for name, at, action in (
                ("out", time, rng.choice(("fail", "drain"))),
                ("back", time + 20, "restore"),
            )
        ],
    ]
    for extra in extras:
        records += extra if rng.random() < 0.4 else []
    # Each trace has its favourite features, so that they meet.
    chances = rng.choices((0, 0.1, 0.5), (3, 4, 2), k=20)
    records += [random_job(rng, index, chances) for index in range(rng.randint(6, 14))]
    return dump(records)


def require_same(story: str, one: str, other: str, keys: tuple[str, ...] = COMPARED) -> None:
    for job, twin in zip(jobs_in(one), jobs_in(other), strict=True):
        for key in keys:
            if job.get(key) != twin.get(key):
                sys.exit(f"{story}: {key} differs\n{job}\n{twin}")


def compare_with_filters(seed: int) -> None:
    rng = Random(seed)
    text, cycle = random_trace(rng), CYCLES[seed % len(CYCLES)]
    stages = cycle.split(" | ")
    chosen = rng.randrange(len(stages))
    piped = " | ".join(
        f"env {stage}" if index == chosen or rng.random() < 0.5 else stage
        for index, stage in enumerate(stages)
    )
    replay = ["clreplay", "--period", rng.choice("0007"), "--cycle"]
    inside, outside = (run([*replay, each], text) for each in (cycle, piped))
    require_same(f"{text}seed {seed}, {replay} {piped}", inside, outside)
    run(["clcheck"], inside)


def compare_with_resumed(seed: int) -> None:
    """A replay that is stopped while nothing happens loses nothing by it."""
    rng = Random(seed)
    text, cycle = random_trace(rng), rng.choice(CYCLES)
    replay, until = ["clreplay", "--period", "5", "--cycle", cycle], 5 * rng.randint(4, 20)
    whole = run([*replay, "--now", "0"], text)
    part = run([*replay, "--now", "0", "--until", f"{until - 0.001}"], text)
    resumed = run([*replay, "--now", f"{until}"], part)
    require_same(f"{text}seed {seed}, {cycle}, until {until}", whole, resumed)


def compare_with_state(seed: int) -> None:
    """With no rival, a commit to a state file is a plain commit, and both keep the rules."""
    rng = Random(seed)
    text = random_trace(rng)
    until = f"{rng.randint(10, 50)}"
    # A promise in a state file outlasts a scheduler that drops it.
    cycle = rng.choice(CYCLES).replace(" --promise", "")
    text = run(["clreplay", "--now", "0", "--until", until, "--cycle", cycle], text)
    text = run(["cledit", "--now", f"{int(until) + rng.choice((0, 10))}"], text)
    stages = rng.choices(" | ".join(CYCLES).split(" | "), k=rng.randint(1, 4))
    story, decided = f"{text}seed {seed}, {stages}", text
    sound = attempt(["clcheck"], text)
    for stage in stages:
        decided = run(stage.split(), decided)
    with NamedTemporaryFile("w") as state:
        Path(state.name).write_text(text)
        run(["clbind", "--check", "--state", state.name], decided)
        shared = Path(state.name).read_text()
    require_same(story, run(["clbind"], decided), shared, ("state", "start", "placement"))
    if sound.returncode == 0:
        run(["clcheck"], decided)
        run(["clcheck"], shared)


def random_event(rng: Random, index: int) -> Record:
    action = rng.choice(("fail", "restore", "drain", "drain", "cancel"))
    event = {"kind": "event", "name": f"e{index}", "time": rng.randrange(90), "action": action}
    if action == "cancel":
        return event | {"jobs": rng.choice(("app=q", f"@name=j{rng.randrange(6)}"))}
    return event | {"nodes": rng.choice(("@name=n0", "@name=n1", "rack=a"))}


def require_end(seed: int) -> None:
    """Whatever the events, a replay ends, keeps the rules, and leaves no job running."""
    rng = Random(seed)
    records = [json.loads(line) for line in random_trace(rng).splitlines()]
    for job in (record for record in records if record["kind"] == "job"):
        extras: list[Record] = [
            {"tasks": 3, "min": 1, "max_per_node": rng.randint(1, 2)},
            {"grace": rng.randint(1, 30)},
            {"retries": 2, "backoff": rng.choice((0, 7))},
        ]
        for extra in extras:
            job |= extra if rng.random() < 0.3 else {}
    bound = rng.choice(("min_available", "max_unavailable"))
    match = rng.choice(("app=p", "app=q", "app"))
    records.append(
        {"kind": "disruption_budget", "name": "keep", "match": match, bound: rng.randrange(3)}
    )
    records += [random_event(rng, index) for index in range(rng.randint(1, 6))]
    policy = rng.choice(
        [["--cycle", cycle] for cycle in CYCLES] + [["--like", "kube"], ["--like", "slurm"]]
    )
    replay = ["timeout", "60", "clreplay", "--period", rng.choice("007"), *policy]
    text = dump(records)
    out = run(replay, text)
    story = f"seed {seed}, {replay}"
    require(attempt(["clcheck"], out).returncode == 0, f"{story}: breaks a rule", text)
    states = {job.get("state") for job in jobs_in(out)}
    require(not states & {"assigned", "running", "evicting"}, f"{story}: stops early", text)


def crowded_trace(rng: Random) -> str:
    capacity = {"cpu": 8, "gpu": 4}
    records: list[Record] = [
        {"kind": "node", "name": "n", "copies": rng.choice((1, 3, 5)), "capacity": capacity}
    ]
    submit = 0
    for index in range(250):
        submit += rng.choice((0, 0, 0, 5, 20))
        duration = rng.choice((5, 20, 60, 200)) + rng.randrange(9)
        requests: Record = {"cpu": rng.choice((1, 1, 2, 3, 5, 8))}
        if rng.random() < 0.3:
            requests["gpu"] = rng.choice((0.5, 1, 2))
        records.append(
            {
                "kind": "job",
                "name": f"j{index}",
                "submit": submit,
                "duration": duration,
                "time_limit": duration * rng.choice((1, 2, 3)),
                "tasks": rng.choice((1, 1, 1, 2, 3)),
                "requests": requests,
            }
        )
    return dump(records)


def compare_with_every_plan(seed: int) -> None:
    """At a finite depth no plan is put off, however large the depth is."""
    text = crowded_trace(Random(seed))
    lazy, eager = (
        jobs_in(run(["clreplay", "--cycle", f"clbackfill --depth {depth}"], text))
        for depth in ("all", 1000)
    )
    for job, twin in zip(lazy, eager, strict=True):
        if job != twin:
            sys.exit(f"seed {seed}:\n{job}\n{twin}")


def random_log(rng: Random) -> str:
    rows, submit = ["; MaxProcs: 64\n"], 0
    for number in range(1, 2001):
        submit += rng.choice((0, 0, 10, 60, 400))
        size, length = rng.choice((1, 1, 2, 4, 8, 16, 24, 64)), 10 * rng.randint(1, 80)
        limit = rng.choice((length, 2 * length, 600, 3600))
        rows.append(f"{number} {submit} -1 {length} {size} -1 -1 {size} {limit}{' -1' * 9}\n")
    return "".join(rows)


def compare_with_reference(reference: str, seed: int) -> None:
    log = random_log(Random(seed))
    for policy, cycle in POLICIES.items():
        jobs = jobs_in(run(["clreplay", "--cycle", cycle], log))
        for job, want in zip(jobs, run([reference, policy], log).splitlines(), strict=True):
            if f"{job['name']} {job.get('start')}" != want:
                sys.exit(f"seed {seed}, {policy}: expected {want}, got {job}")


if __name__ == "__main__":
    checks = {
        "filters": compare_with_filters,
        "resumed": compare_with_resumed,
        "state": compare_with_state,
        "ends": require_end,
        "plans": compare_with_every_plan,
        "reference": lambda seed: compare_with_reference(sys.argv[4], seed),
    }
    for each in range(int(sys.argv[2]), int(sys.argv[3])):
        checks[sys.argv[1]](each)
