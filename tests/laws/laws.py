"""The laws, tried on random streams and random pipelines with clcheck as the judge.

Usage: laws.py LAW FIRST_SEED COUNT, where main lists the laws. A failure prints the smallest stream
and pipeline that still show it. The laws about caches need `make uncached`.
"""

import json
import os
import re
import shlex
import shutil
import subprocess
import sys
from random import Random

from streams import (
    NOW,
    Dice,
    arrays,
    batch,
    crowd,
    dump,
    full_cluster,
    load,
    snapshot,
    trace,
    unlike_pods,
    workflows,
)

ODD = '"x-odd":{"z":1.50,"a":"\\u00e9"}'
PLACING = (
    "clpack", "clpack --score least-allocated", "clpack --score frag", "clpack --score fgd",
    "clpack --score cost", "clpack --bypass 1", "clpack --like kube", "clpack --fewest",
    "clbackfill", "clbackfill --depth 1", "clbackfill --promise", "clbackfill --fill shortest",
    "clbackfill --like slurm",
)  # fmt: skip
DECIDING = (
    "clfeas", "clprio --age 600", "cldrf", "clquota", "clgang", "clpreempt", "clpreempt",
    "clprio --like slurm", "clquota --like slurm", "clpreempt --like kube",
    "clquota --like kueue", "clpreempt --like kueue",
)  # fmt: skip
FOLDING = (
    "clprio --age 600", "clprio --fair-share 9 --half-life 60", "clprio --formula wait/estimate",
    "cldrf", "cldrf --flat", "clquota", "clquota", "clgang",
    "clpack", "clpack --bypass 0", "clpack --like kube", "clbackfill", "clbackfill --depth 1",
    "clbackfill --depth 2 --fill shortest --predict", "clbackfill --promise",
    "clbackfill --depth 1 --spare 0.3", "clbackfill --depth 1 --test-run 50",
    "clbackfill --window 50", "clpreempt", "clpreempt --like kube",
)  # fmt: skip
RESHAPING = (
    "clfrag", "clfrag --plan", "clfrag --plan --goal empty", "clscale", "clscale --down",
    "clscale --derive --boot 20", "clscale --down --derive", "clbind", "cledit --apply-moves",
    "cledit --cordon @name=n0", "cledit --drain @name=n0", "clroll --plays 3",
    "clroll --plays 3 --drain @name=n0", "clroll --plays 3 --upgrade @name --at-once 2 --surge 1",
)  # fmt: skip
FORECASTING = ("clwhen", "clwhen --like slurm", "clwhen --backtest")
EXPLAINING = (
    "clwhy", "clwhy --job j2", "clwhy --like kube", "clwhy --like slurm", "clfeas --like kube",
    "clwhy --like kueue", "clreport", "clcheck",
)  # fmt: skip
ABOUT_A_JOB = (
    *(f"{stage} --jobs @name={{job}}" for stage in (
        "clfeas", "clquota", "clpack", "clpack --like kube", "clpack --fewest", "clbackfill",
        "clbackfill --like slurm", "clpreempt", "clpreempt --like kube", "clscale",
        "clfrag --plan --goal start", "clwhy", "clwhy --like kube", "clwhy --like slurm",
        "clreplay")),
    "clwhy --count --job {job}",
)  # fmt: skip
ABOUT_A_NODE = (
    "clwhy --node {node}", "cledit --drain {node}", "cledit --nodes {node} --survive node",
    "clscale --down", "clfrag --plan --goal empty", "clcheck", "clroll --drain {node}",
)  # fmt: skip
SCHEDULERS = {
    "native": "clbackfill", "kube": "clpreempt", "kueue": "clpreempt", "slurm": "clbackfill",
}  # fmt: skip
SCALING = (["clscale --boot 7"], ["clscale", "clscale --down --empty"], ["clfrag --plan"])
COST_KEYS = {
    "price": ("remaining", "price"),
    "nodes": ("remaining", "nodes_added", "nodes_used"),
    "moves": ("moves",),
}
DECISIONS = {
    "state", "flavor", "rank", "placement", "plan", "start", "end", "reason", "blockers", "attempt",
    "evictions", "scheduler_reason", "node", "bypassed", "now", "unschedulable", "history",
    "workload",
    "history_at", "draining",
}  # fmt: skip
MOST_TO_SHRINK = 100
ELSEWHERE = {"LC_ALL": "C.UTF-8", "TZ": "Asia/Tokyo", "MALLOC_PERTURB_": "165"}


class Broken(Exception):
    """A law that does not hold. Shrinking keeps the kind, which is the first argument."""


def require(holds, kind, detail=""):
    if not holds:
        raise Broken(kind, detail)


def attempt(command, text, environment=None):
    return subprocess.run(
        shlex.split(command), input=text, text=True, capture_output=True, check=False, timeout=60,
        env=os.environ | (environment or {}),
    )  # fmt: skip


def run(command, text, environment=None):
    done = attempt(command, text, environment)
    error = "".join(done.stderr.splitlines()[-1:])
    kind = re.sub(r"[\d.]+", "N", error)[:70]
    require(
        not done.returncode, f"{command.split()[0]} exits with {done.returncode}: {kind}", error
    )
    return done.stdout


def violations(text, options=""):
    done = attempt(f"clcheck --summary --all {options}", text)
    require(done.returncode in (0, 1, 3), "clcheck fails", done.stderr)
    found = json.loads(done.stdout)["totals"]["findings"]
    require((done.returncode == 1) == any(each["violation"] for each in found), "clcheck's status")
    return {
        (each["phase"], each["kind"], each["name"], each["rule"]): each["message"]
        for each in found
        if each["violation"]
    }


def jobs_of(text):
    return [record for record in load(text) if record["kind"] == "job"]


def is_waiting(job):
    placed = job.keys() & {"placement", "node"}
    return job.get("state", "running" if placed else "queued") in ("queued", "admitted")


def keeps_the_stream(stage, before, after):
    """Law 1."""
    written = [record for record in load(after) if record["kind"] != "summary"]
    given = [record for record in load(before) if record["kind"] != "summary"]
    if "--down" in stage:
        names = {record.get("name") for record in written}
        given = [each for each in given if each["kind"] != "node" or each["name"] in names]
    require(len(written) >= len(given), f"{stage} loses records")
    for old, new in zip(given, written, strict=False):
        # A play waits for nodes to boot.
        for key in old.keys() - DECISIONS - ({"ready"} if "clroll" in stage else set()):
            same = key.startswith("cl") or new.get(key) == old[key]
            require(same, f"{stage} alters a record", f"{key} of {old.get('name')}")
    require(after.count(ODD) == before.count(ODD), f"{stage} rewrites a member it does not know")


def keeps_the_rules(stage, before, after):
    """Law 2. What was assigned may now run, and what ran may now be history."""
    known = {(phase, *rest) for _, *rest in before for phase in ("running", "past")} | set(before)
    for key, message in after.items():
        require(key in known, f"{stage} breaks {key[3]} ({key[0]})", message)


def gives_reasons(stage, text):
    """Law 4."""
    for job in jobs_of(text) if stage in (*PLACING, "clscale") else ():
        require(not is_waiting(job) or job.get("reason"), f"{stage} gives no reason", job["name"])
    totals = load(text)[-1].get("totals", {})
    if "lower_bound" in totals:
        cost = next(totals[key] for key in COST_KEYS[totals["objective"]] if key in totals)
        bound = totals["lower_bound"]
        require(bound <= cost, f"{stage} is below its bound", totals)
        require(totals["optimal"] == (bound == cost), f"{stage} claims too much", totals)


def settled(records, stages):
    """The stream as it is some time after a cycle has started what was submitted first."""
    text = dump(records).replace('"priority"', f'{ODD},"priority"')
    for stage in stages:
        text = run(stage, text)
    return text


def cycle_case(rng):
    dice = Dice(rng)
    records = snapshot(dice)
    if rng.random() < 0.2:
        rng.choice([each for each in records if each["kind"] == "job"])["node"] = "n0"
    stages = rng.choices(PLACING + DECIDING * 3 + RESHAPING * 2 + FORECASTING, k=rng.randint(2, 7))
    if rng.random() < 0.3:  # Assignments out of order, for a later stage to revoke.
        stages.insert(0, "clpack --jobs @name!=j0,@name!=j1")
    return records, ["clpack", "clbind", f"climport --now {rng.choice((10, NOW))}", *stages]


def try_cycle(records, stages):
    text = settled(records, [])
    found = violations(text)
    for stage in stages:
        if "@name=n0" in stage and '"name":"n0"' not in text:  # It has been retired.
            continue
        out = run(stage, text)
        require(out == run(stage, text, ELSEWHERE), f"{stage} differs between runs")  # Law 3.
        keeps_the_stream(stage, text, out)
        now_found = violations(out)
        if "--now" not in stage:  # Time alone can carry a job into a reservation.
            keeps_the_rules(stage, found, now_found)
        gives_reasons(stage, out)
        text, found = out, now_found
    for reader in ("clreport", "clreport --json", "clwhy"):
        require(run(reader, text) == run(reader, text, ELSEWHERE), f"{reader} differs between runs")


def refusal_case(rng):
    dice = Dice(rng)
    dice.features -= {"flavors"}
    return snapshot(dice), ["clpack", "clbind", f"clpack --now {NOW}"]


def is_plainly_refused(job):
    """Whether one task on one node settles it, by rules for which order does not matter."""
    subtle = {"gang", "near", "spread", "tasks"} & job.keys()
    return is_waiting(job) and not subtle and job.get("reason") not in ("blocked", "undecided")


def try_refusals(records, stages):
    """Law 4 from both sides: wherever a refused job is forced to go, clcheck must object."""
    stream = load(settled(records, stages))
    before = violations(dump(stream))
    if before or any("max_submitted" in record for record in stream):
        return
    nodes = [record["name"] for record in stream if record["kind"] == "node"]
    refused = [each for each in stream if each["kind"] == "job" and is_plainly_refused(each)]
    for job in refused[:4]:
        for node in nodes:
            forced = job | {"state": "assigned", "placement": [{"node": node}]}
            mutant = dump(forced if record is job else record for record in stream)
            detail = f"{job['name']} on {node}: {job.get('blockers')}"
            require(
                violations(mutant), f"clcheck allows what is refused as {job['reason']}", detail
            )


def move_case(rng):
    mover = rng.choice([stage for stage in RESHAPING if "--plan" in stage or "--down" in stage])
    scatter = "clpack --score least-allocated --jobs @name!=j0,@name!=j1"
    return snapshot(Dice(rng)), [scatter, "clbind", "climport --now 10", mover]


def is_emptied(record):
    return record.get("clfrag", {}).get("emptied") or record.get("clscale", {}).get("retire")


def try_moves(records, stages):
    """Law 4 for plans: every move can be made, and does what the plan says that it will."""
    planned = settled(records, stages)
    totals = load(planned)[-1].get("totals", {})
    if not totals.get("moves"):
        return
    done = attempt("cledit --apply-moves --check", planned)
    require(not done.returncode, "a planned move cannot be made", done.stderr)
    keeps_the_rules("--apply-moves", violations(planned), violations(done.stdout))
    after = {job["name"]: job for job in jobs_of(run("clpack", done.stdout))}
    promised = [job["name"] for job in jobs_of(planned)
                if job.get("clfrag", {}).get("starts") == "after_moves"]  # fmt: skip
    for name in promised:
        require(not is_waiting(after[name]), "the moves do not start their job", name)
    emptied = {each["name"] for each in load(planned) if is_emptied(each)}
    require(promised or emptied, "the moves gain nothing")
    for job in jobs_of(done.stdout):
        on = {spot["node"] for spot in job.get("placement", ())}
        running = job.get("state", "running") == "running" and not job.get("daemon")
        require(not running or not on & emptied, "an emptied node is in use", job["name"])


def replay_case(rng):
    placing = [stage for stage in PLACING if stage != "clpack --fewest"]
    stages = [*rng.choices(DECIDING, k=rng.randint(0, 2)), rng.choice(placing)]
    records, stages = trace(Dice(rng)), stages + ["clpreempt"] * (rng.random() < 0.4)
    return records, stages + rng.choice(([], [], *SCALING))


def try_replay(records, stages):
    """Law 5, and law 2 over time."""
    text = settled(records, [])
    inside = run(f"clreplay --cycle '{' | '.join(stages)}'", text)
    require(inside.count(ODD) == text.count(ODD), "clreplay rewrites a member it does not know")
    keeps_the_rules("clreplay", {}, violations(inside, "--every-rule"))
    for job in jobs_of(inside):
        require(not is_waiting(job) or job.get("reason"), "clreplay gives no reason", job["name"])
    outside = run(f"clreplay --cycle '{' | '.join('env ' + stage for stage in stages)}'", text)
    for job, twin in zip(jobs_of(inside), jobs_of(outside), strict=True):
        for key in ("state", "start", "end", "placement"):
            detail = f"{job['name']}.{key}: {job.get(key)} and {twin.get(key)}"
            require(job.get(key) == twin.get(key), f"real filters differ on {stages[-1]}", detail)
    run("clreport", inside)


def cache_case(rng):
    if rng.random() < 0.3:
        records, stages = replay_case(rng)
        return records, [f"clreplay --cycle '{' | '.join(stages)}'", "clreport"]
    records, stages = cycle_case(rng)
    if rng.random() < 0.6:
        records = crowd(Dice(rng), rng.randint(2, 20), 60)
        stages.insert(3, rng.choice(("clpreempt", "clpreempt --like kube", "clpack")))
    return records, [*stages, rng.choice(EXPLAINING)]


def array_case(rng):
    stages = [*rng.choices(FOLDING, k=rng.randint(0, 2)), rng.choice(FOLDING[-10:])]
    options = rng.choice(("", "", "--period 10", "--until 150"))
    cycle = " | ".join(stages)
    return arrays(Dice(rng)), [f"clreplay --log /dev/stderr {options} --cycle '{cycle}'"]


def workflow_case(rng):
    first = rng.choice(("", "", "clprio --age 600 | ", "clpack | clprio --fair-share 5 | "))
    last = rng.choice(("clpack", "clpack --bypass 0", *[f"clbackfill --depth {each}" for each in (
        "1", "4", "2 --fill shortest", "1 --promise", "1 --test-run 9")]))  # fmt: skip
    return workflows(Dice(rng)), [f"clreplay --cycle '{first}{last}'"]


def score_case(rng):
    return unlike_pods(rng), ["clpack --like kube" + rng.choice(("", " --score most-allocated"))]


def plan_case(rng):
    first = rng.choice(("", "", "clquota | ", "clprio --size 5 --age 600 | "))
    last = rng.choice(("clbackfill", "clbackfill --promise", "clbackfill --depth 5"))
    return batch(Dice(rng)), [f"clreplay --cycle '{first}{last}'"]


def crowd_case(rng):
    stages = rng.choices([each for each in PLACING + DECIDING if "--fewest" not in each], k=2)
    records = crowd(Dice(rng), rng.randint(257, 300), 150)
    return records, ["clpack", "clbind", f"climport --now {NOW}", *stages]


def victim_case(rng):
    """Within --steps and kube's 100 nodes: a search cut short gets further on remembered costs."""
    options, most = rng.choice((("--steps 100000000", 150), ("--like kube", 100)))
    return full_cluster(rng, rng.choice((8, 40, most))), [f"clpreempt {options}"]


def try_uncached(records, stages):
    """A build with every cache off writes the same bytes, and gives the same status."""
    uncached = os.path.join(os.path.dirname(shutil.which("clpack")), "../uncached/bin")
    text = dump(records)
    for stage in stages:
        cached, plain = attempt(stage, text), attempt(f"{shlex.quote(uncached)}/{stage}", text)
        lines = [(each.stdout + each.stderr).splitlines() for each in (cached, plain)]
        first = next((pair for pair in zip(*lines, strict=False) if pair[0] != pair[1]), ())
        same = lines[0] == lines[1] and cached.returncode == plain.returncode
        require(same, f"a cache changes what {stage.split()[0]} writes", "\n".join(("", *first)))
        text = cached.stdout or text


def promise_case(rng):
    dice = Dice(rng)
    dice.features &= {"quotas", "gangs", "budgets"}
    return snapshot(dice), ["clpack", "clbind", f"climport --now {NOW}"]


def spoilings(stream):
    """The stream with an unknown rule on every record of one kind, or with a row lost."""
    unknown = {"unmodelled": ["a rule from the future"]}
    for kind in ("job", "node"):
        yield kind, [each | unknown if each["kind"] == kind else each for each in stream]
    yield "limit", [*stream, {"kind": "limit", "name": "unknown", "max_running": 999} | unknown]
    yield "row", [*stream, {"kind": "cluster"} | unknown]
    yield "stage", [*stream, {"kind": "summary", "name": "upstream"} | unknown]


def try_promises(records, stages):
    """Law 7: no program says yes about a job or a node that has something unmodelled."""
    stream = load(settled(records, stages))
    jobs = [each for each in stream if each["kind"] == "job"]
    waiting = [job["name"] for job in jobs if is_waiting(job)][:2]
    movable = [job for job in jobs if job.get("state") == "running" and not job.get("daemon")]
    questions = [each.format(job=job) for job in waiting for each in ABOUT_A_JOB]
    for job in movable[:1]:
        questions += [each.format(node=job["placement"][0]["node"]) for each in ABOUT_A_NODE]
    for question in questions:
        clean = attempt(f"{question} --check", dump(stream))
        require(clean.returncode != 2, f"{question} fails", clean.stderr)
        said = re.search(r": (no|undecided|the answer is)\b|^clcheck", clean.stderr, re.MULTILINE)
        require(said or not clean.returncode, f"{question.split()[0]} does not say its verdict")
        idle = "--down" in question and '"moves":0' in clean.stdout
        for kind, spoiled in spoilings(stream) if not clean.returncode and not idle else ():
            if (kind, question.split()[0]) != ("node", "clquota"):  # Admission looks at no node.
                status = attempt(f"{question} --check", dump(spoiled)).returncode
                require(status == 3, f"{question.split()[0]} overlooks a {kind}", question)


def agreement_case(rng):
    like = rng.choice(list(SCHEDULERS))
    return snapshot(Dice(rng)), ["clpack", "clbind", like]


def try_agreement(records, stages):
    """Law 7: clwhy, the stage and the first cycle of a replay decide alike."""
    *stages, like = stages
    if like not in SCHEDULERS:
        return
    text = run(f"climport --now {NOW}", settled(records, stages))
    stage = f"{SCHEDULERS[like]} --like {like}"
    decided = {job["name"]: job for job in jobs_of(run(stage, text))}
    for told in map(json.loads, run(f"clwhy --json --like {like}", text).splitlines()):
        job = decided[told["job"]]
        later = job.get("plan", {}).get("start", job.get("clbackfill", {}).get("earliest"))
        start = NOW if job.get("state") == "assigned" else later
        for key, value in (("reason", job.get("reason")), ("start", start)):
            detail = f"{told['job']}: {told.get(key)} and {value}"
            require(told.get(key) == value, f"clwhy and {stage} differ on {key}", detail)
    if any(job.get("start", NOW) + job.get("time_limit", 1e9) <= NOW for job in jobs_of(text)):
        return  # A replay first ends what has run out of time.
    cycle = "" if like == "kube" else f"--cycle '{stage}'"
    timed = dump(each | {"duration": 1e6} if each["kind"] == "job" else each for each in load(text))
    replayed = jobs_of(run(f"clreplay --like {like} {cycle} --now {NOW} --until {NOW}", timed))
    if any(job.get("evictions") for job in replayed):
        return  # Victims with no grace give it a second cycle at that instant.
    for job in replayed:
        starts = decided[job["name"]].get("state") in ("assigned", "running")
        require(starts == (job.get("state") == "running"), f"the replay differs from {stage}", job)


def failure(law, records, stages):
    try:
        law(records, stages)
    except Broken as broken:
        return broken
    return None


def smaller(records, stages):
    for index in range(len(stages) if len(stages) > 1 else 0):
        yield records, stages[:index] + stages[index + 1 :]
    for index in range(len(records)):
        yield records[:index] + records[index + 1 :], stages
    for index, record in enumerate(records):
        for key in sorted(record.keys() - {"kind", "name", "capacity"}):
            less = {name: value for name, value in record.items() if name != key}
            yield [*records[:index], less, *records[index + 1 :]], stages


def shrink(law, records, stages, broken):
    """Drops stages, records and keys while the same law breaks in the same way."""
    skip, changed = 0, False
    while True:
        for index, case in enumerate(smaller(records, stages)):
            again = failure(law, *case) if index >= skip else None
            if again and again.args[0] == broken.args[0]:
                (records, stages), broken, skip, changed = case, again, index, True
                break
        else:
            if not changed:
                return records, stages, broken
            skip, changed = 0, False


def main(name, first, count):
    make, law = {
        "cycles": (cycle_case, try_cycle),
        "refusals": (refusal_case, try_refusals),
        "moves": (move_case, try_moves),
        "replays": (replay_case, try_replay),
        "caches": (cache_case, try_uncached),
        "victims": (victim_case, try_uncached),
        "arrays": (array_case, try_uncached),
        "workflows": (workflow_case, try_uncached),
        "scores": (score_case, try_uncached),
        "plans": (plan_case, try_uncached),
        "crowds": (crowd_case, try_uncached),
        "promises": (promise_case, try_promises),
        "agreement": (agreement_case, try_agreement),
    }[name]
    kinds = set()
    for seed in range(int(first), int(first) + int(count)):
        records, stages = make(Random(f"{name} {seed}"))
        broken = failure(law, records, stages)
        kind = broken and re.sub(r" --\S+( [@\d]\S*)?", "", broken.args[0])
        if broken and kind not in kinds:
            kinds.add(kind)
            if len(records) <= MOST_TO_SHRINK:
                records, stages, broken = shrink(law, records, stages, broken)
            print(f"seed {seed}: {broken.args[0]}: {broken.args[1]}")
            print(f"{' | '.join(stages)}\n{dump(records)}", flush=True)
    return 1 if kinds else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
