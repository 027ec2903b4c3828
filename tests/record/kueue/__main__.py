"""Records what a real Kueue makes of random cases. See README.md."""

import argparse
import hashlib
import itertools
import json
import signal
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parent.parent / "kube"))

from api import Api, Obj
from cases import NAMESPACE, STRAY, Case, generate
from cluster import control_plane, free_ports
from manager import GROUP, PLURALS, install, manager, paused

STRATEGIES = {"none": [], "both": ["LessThanOrEqualToFinalShare", "LessThanInitialShare"],
              "final": ["LessThanOrEqualToFinalShare"], "initial": ["LessThanInitialShare"]}


def create_workloads(api: Api, cases: list[Case]) -> None:
    """A time of creation is in whole seconds, and no two of a case may have the same."""
    for peers in itertools.zip_longest(*(case.workloads for case in cases)):
        for workload in filter(None, peers):
            api.create(workload)
        time.sleep(1.01 - time.time() % 1)


def create_local_queues(api: Api, cases: list[Case]) -> None:
    wanted = {(each["metadata"]["namespace"], each["spec"]["queueName"])
              for case in cases for each in case.workloads if "status" not in each}
    for namespace, name in sorted(wanted):
        api.create({"kind": "LocalQueue", "metadata": {"name": name, "namespace": namespace},
                    "spec": {"clusterQueue": name}})


def have_status(api: Api, kind: str) -> bool:
    return all(each.get("status", {}).get("conditions") for each in api.items(kind))


def domains(assignment: Obj) -> Iterator[tuple[str, int]]:
    for part in assignment["slices"]:
        for i in range(part["domainCount"]):
            values = [level.get("universal") or "".join(
                (level["individual"].get("prefix", ""), level["individual"]["roots"][i],
                 level["individual"].get("suffix", ""))) for level in part["valuesPerLevel"]]
            counts = part["podCounts"]
            yield "/".join(values), counts.get("universal") or counts["individual"][i]


def outcome(workload: Obj, names: dict[str, str]) -> Obj:
    status, found = workload.get("status", {}), Obj()
    conditions = {each["type"]: each for each in status.get("conditions", [])}
    if "admission" in status:
        found["sets"] = {each["name"]: {
            "count": each["count"], "flavors": sorted(set(each["flavors"].values())),
            "domains": dict(domains(each.get("topologyAssignment", {"slices": []})))}
            for each in status["admission"]["podSetAssignments"]}
        found["checked"] = conditions.get("Admitted", {}).get("status") == "True"
    elif conditions.get("QuotaReserved", {}).get("reason") == "Pending":
        found["message"] = conditions["QuotaReserved"]["message"]
    if "Evicted" in conditions:
        preempted = conditions["Preempted"]  # nothing else may evict here
        found["ground"] = preempted["reason"]
        found["by"] = next(name for uid, name in names.items() if uid in preempted["message"])
    return found


def outcomes_at_rest(api: Api) -> dict[str, Obj]:
    """A head that is tried for ever may alternate between messages, so those do not count."""
    history: list[object] = []
    while len(history) < 3 or history[-3:] != history[-1:] * 3:
        time.sleep(2)
        workloads = api.items("Workload")
        names = {each["metadata"]["uid"]: "{namespace}/{name}".format(**each["metadata"])
                 for each in workloads}
        found = {names[each["metadata"]["uid"]]: outcome(each, names) for each in workloads}
        history.append({name: sorted(each) for name, each in found.items()})
    return found


def play(args: argparse.Namespace, cases: list[Case], settings: Obj) -> tuple[Obj, dict[str, Obj]]:
    with control_plane(watch_cache=True) as cluster:
        api, [port] = cluster.api, free_ports(1)
        install(cluster, args.crds, port)
        for name in (NAMESPACE, STRAY):
            api.create({"kind": "Namespace", "metadata": {"name": name}})
        for case in cases:
            for each in case.objects:
                api.create(each)
        create_workloads(api, cases)
        with manager(cluster, args.kueue, port, settings) as kueue:
            kueue.wait(lambda: have_status(api, "ClusterQueue") and have_status(api, "Workload"),
                       step=2)
            with paused(cluster, kueue):
                create_local_queues(api, cases)
                kueue.wait(lambda: have_status(api, "LocalQueue"), step=0.5)
                snapshot = api.snapshot(("Node", "Pod", *PLURALS))
                time.sleep(2)  # for the retries that all this has set off
            return snapshot, outcomes_at_rest(api)


def main() -> None:
    parser = argparse.ArgumentParser(prog="kueue", description=__doc__)
    parser.add_argument("--kueue", type=Path, required=True, help="the manager's binary")
    parser.add_argument("--crds", type=Path, required=True, help="the folder of its CRDs")
    parser.add_argument("--seed", type=int, required=True)
    parser.add_argument("--first", type=int, default=0, help="the number of the first case")
    parser.add_argument("--count", type=int, default=60)
    parser.add_argument("--fair", choices=STRATEGIES, default="none", help="fair sharing")
    parser.add_argument("--out", type=Path, required=True, metavar="F.jsonl.zst", help="to add to")
    args = parser.parse_args()
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))

    settings: Obj = {"apiVersion": f"config.{GROUP}/v1beta2", "kind": "Configuration"}
    if args.fair != "none":
        settings["fairSharing"] = {"preemptionStrategies": STRATEGIES[args.fair]}
    cases = [generate(args.seed, args.first + i) for i in range(args.count)]
    snapshot, found = play(args, cases, settings)
    for name, each in found.items():
        if message := each.get("message"):
            print(f"{name}: {message}")
            each["message"] = hashlib.sha256(message.encode()).hexdigest()[:8]
    lines = []
    for case in cases:
        items = [each for each in snapshot["items"]
                 if each["metadata"]["name"].startswith(f"{case.name}-")]
        lines.append(json.dumps({
            "case": case.name,
            "snapshot": snapshot | {
                "items": items + [settings] * (args.fair in ("final", "initial"))},
            "workloads": {name: each for name, each in found.items() if f"/{case.name}-" in name}}))
    with args.out.open("ab") as out:
        subprocess.run(["zstd", "-q", "-19"], input="\n".join([*lines, ""]).encode(), stdout=out,
                       check=True)


if __name__ == "__main__":
    main()
