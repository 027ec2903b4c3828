"""Run the command of clwhy's first remedy for a pending pod, and see whether a pod starts."""

import copy
import itertools
import json
import os
import random
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import changes
import objects
import workloads
from api import ApiError, Obj
from cluster import Cluster, control_plane
from objects import GPU, HOST, ZONE
from settle import CANARIES, Stage, has_status
from workloads import NAMESPACE, pod_spec, size_of

KINDS = ["Deployment"] * 4 + ["StatefulSet", "StatefulSet", "Job", "Job", "Pod", "Pod", "DaemonSet"]
OBSTACLES = ["cpu", "cpu", "memory", "gpu", "taint", "cordon", "selector", "affinity", "typo",
             "apart", "near", "spread", "port", "quota", "gate"]


def _workload(rng: random.Random, kind: str, app: str, cpu: int, replicas: int) -> Obj:
    made = workloads.plain(kind, app, cpu, replicas)
    spec = pod_spec(made)
    if rng.random() < 0.3:
        spec["containers"].append(objects.container("log", {"requests": {"cpu": "100m"}}))
    if rng.random() < 0.3:
        spec["initContainers"] = [objects.container("first", copy.deepcopy(size_of(made)))]
        if rng.random() < 0.5:
            spec["initContainers"] = [objects.container("proxy", {"requests": {"cpu": "100m"}})
                                      | {"restartPolicy": "Always"}]
    return made


def _obstruct(rng: random.Random, obstacle: str, probe: Obj, nodes: list[Obj]) -> None:
    spec, own = pod_spec(probe), {"matchLabels": {"app": "probe"}}
    template = probe if probe["kind"] == "Pod" else probe["spec"]["template"]
    if obstacle in ("taint", "cordon", "selector"):
        spec.setdefault("nodeSelector", {})["pool"] = "batch"
    for node in (node for node in nodes if node["metadata"]["labels"]["pool"] == "batch"):
        if obstacle == "taint":
            node["spec"]["taints"] = [{"key": "team", "effect": "NoSchedule",
                                       **rng.choice([{}, {"value": "db"}])}]
        elif obstacle == "cordon":
            node["spec"]["unschedulable"] = True
        elif obstacle == "selector":
            node["status"]["allocatable"]["pods"] = "0"
    if obstacle == "cpu":
        size_of(probe)["requests"]["cpu"] = f"{rng.randrange(2500, 9000, 250)}m"
    elif obstacle == "memory":
        size_of(probe)["requests"]["memory"] = f"{rng.randint(12, 40)}Gi"
    elif obstacle == "gpu":
        size_of(probe)["limits"] = {GPU: str(rng.randint(3, 6))}
    elif obstacle == "typo":
        spec["nodeSelector"] = rng.choice([{"pool": "bacth"}, {"pol": "batch"}, {"pool": "Main"}])
    elif obstacle == "affinity":
        terms = [{"key": rng.choice(["pool", ZONE]), "operator": "In",
                  "values": [rng.choice(["elsewhere", "batc"])]},
                 {"key": HOST, "operator": "Exists"}][:rng.randint(1, 2)]
        objects.set_affinity(template, "nodeAffinity", "required",
                             {"nodeSelectorTerms": [{"matchExpressions": terms}]})
    elif obstacle in ("apart", "near"):
        match = own if obstacle == "apart" else {"matchLabels": {"app": "absent"}}
        objects.set_affinity(template, "podAffinity" if obstacle == "near" else "podAntiAffinity",
                             "required", [{"labelSelector": match, "topologyKey": ZONE}])
    elif obstacle == "spread":
        spec["topologySpreadConstraints"] = [objects.spread(ZONE, own) | {"minDomains": 4}]
    elif obstacle == "port":
        spec["containers"][0]["ports"] = [{"containerPort": 80, "hostPort": 8080}]
    elif obstacle == "gate":
        spec["schedulingGates"] = [{"name": "example.com/review"}]


def _draw(rng: random.Random) -> tuple[list[str], list[Obj], Obj]:
    """Its features, the cluster before the probe, and the probe."""
    nodes = [objects.node(f"n{i}", {ZONE: "ab"[i % 2], "pool": "main" if i else "batch"},
                          {"cpu": rng.choice(["4", "4", "8"]), "memory": "16Gi", "pods": "30",
                           GPU: rng.choice(["0", "2", "4"])}) for i in range(rng.randint(2, 4))]
    others = [_workload(rng, kind, app, rng.choice([500, 1000, 1500]),
                        rng.randint(1, len(nodes)))
              for app, kind in rng.sample(sorted(workloads.KINDS.items()), rng.randint(1, 3))]
    kind, obstacles = rng.choice(KINDS), rng.sample(OBSTACLES, rng.choice([1, 1, 2]))
    several = bool({"apart", "spread", "port", "quota"} & {*obstacles})
    probe = _workload(rng, kind, "probe", rng.choice([250, 500, 1000]),
                      rng.randint(3, 5) if several else rng.randint(1, 3))
    for obstacle in obstacles:
        _obstruct(rng, obstacle, probe, nodes)
    if "quota" in obstacles:
        hard = rng.choice([{rng.choice(["cpu", "requests.cpu"]): str(rng.randint(3, 8))},
                           {rng.choice(["pods", "count/pods"]): str(rng.randint(4, 8))}])
        others.append({"kind": "ResourceQuota", "spec": {"hard": hard},
                       "metadata": {"name": "team", "namespace": NAMESPACE}})
    return [kind, *obstacles], nodes + others, probe


def environment(cluster: Cluster) -> dict[str, str]:
    """In which kubectl knows of this cluster alone."""
    return {"KUBECONFIG": str(cluster.kubeconfig), "HOME": str(cluster.scratch),
            "PATH": os.pathsep.join([os.environ.get("KUBE_BIN", ""), os.environ["PATH"]])}


def _running(pods: list[Obj]) -> int:
    return sum(p["metadata"]["labels"].get("app") == "probe" and changes.runs(p) for p in pods)


def _run(stage: Stage, command: str) -> str:
    """The kubelets go on meanwhile, since kubectl waits for what it deletes. Returns its errors."""
    with subprocess.Popen(["bash", "-o", "pipefail", "-c", command], env=environment(stage.cluster),
                          stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True) as shell:
        while shell.poll() is None:
            stage.settle(lambda _: shell.poll() is not None, patient=False)
        return shell.communicate()[1] if shell.returncode else ""


def _prove(stage: Stage, rng: random.Random, any_remedy: bool) -> Obj | None:
    """None if no pod of the probe waits."""
    api, (features, setting, probe) = stage.api, _draw(rng)
    changes.clear(api)
    for obj in setting:
        api.create(obj)
    stage.settle(lambda _: False, patient=False)
    stage.settle(lambda _: all(has_status(api, o) for o in setting if o["kind"] == "ResourceQuota"))
    try:
        api.create(probe)
    except ApiError:  # a quota has refused the bare pod
        return None
    stage.settle(lambda _: False, patient=False)
    stage.settle(lambda _: False, patient=False)
    snapshot = api.snapshot(changes.DUMPED)
    before = _running(api.items("Pod"))
    told = subprocess.run(["clwhy", "--json"], input=json.dumps(snapshot), text=True, check=True,
                          capture_output=True).stdout.splitlines()
    answer = next((each for each in map(json.loads, told)
                   if each["job"].startswith(f"{NAMESPACE}/probe") and each["reason"]), None)
    if not answer:
        return None
    row = {"features": features, "snapshot": snapshot, "job": answer["job"]}
    remedies = answer["remedies"]
    if any_remedy:
        remedies = [each for each in remedies if "command" in each and "contested" not in each]
        rng.shuffle(remedies)
    if remedies:
        row["remedy"] = remedies[0]
    if remedies and "command" in remedies[0]:
        row["error"] = _run(stage, remedies[0]["command"])
        # A rollout may start a pod in the room of one that it has yet to replace.
        row["started"] = (stage.settle(lambda pods: _running(pods) > before)
                          and not stage.settle(lambda _: False, patient=False)
                          and stage.settle(lambda pods: _running(pods) > before))
    return row


def prove_remedies(seed: int, count: int, out: Path, any_remedy: bool) -> None:
    """Goes on until that many commands have been run."""
    rows: list[Obj] = []
    try:
        with (control_plane(watch_cache=True) as cluster,
              cluster.controllers(f"{changes.CONTROLLERS},garbagecollector") as manager,
              closing(Stage(cluster, manager)) as stage):
            for name in (NAMESPACE, CANARIES):
                cluster.api.create({"kind": "Namespace", "metadata": {"name": name}})
            stage.start_scheduler()
            stage.changing = True
            for number in itertools.count():
                if sum("started" in row for row in rows) == count:
                    break
                if row := _prove(stage, random.Random(f"{seed}/{number}"), any_remedy):
                    rows.append({"case": f"remedy-{seed}-{number:03}", **row})
                    print(number, *row["features"], row.get("started"), row.get("error", ""),
                          row.get("remedy", {}).get("text"), file=sys.stderr)
    finally:
        subprocess.run(["zstd", "-19", "-qf", "-o", out], check=True,
                       input="".join(json.dumps(row) + "\n" for row in rows).encode())
