"""Play rollouts, drains and upgrades on the real controllers, scheduler and eviction API.

Each is played several times from one placement. It is kept only if all plays end alike.
"""

import copy
import itertools
import json
import subprocess
import sys
import time
from collections import Counter
from contextlib import closing, suppress
from pathlib import Path

import objects
import workloads
from api import Api, ApiError, Obj, location
from cluster import Cluster, binary, control_plane
from settle import CANARIES, Stage, has_status, owner_kind, set_ready, skip_job_backoff
from workloads import BACKLOG, NAMESPACE, Story, cpu_of, pod_count

CONTROLLERS = "deployment,replicaset,statefulset,daemonset,job,disruption,resourcequota"
PLAYS = 3
OWNED = ("Deployment", "StatefulSet", "DaemonSet", "Job", "ReplicaSet", "ControllerRevision",
         "PodDisruptionBudget", "ResourceQuota", "LimitRange", "Pod")
DUMPED = ("Node", "Namespace", "PriorityClass", "Pod", "Deployment", "ReplicaSet", "StatefulSet",
          "DaemonSet", "Job", "PodDisruptionBudget", "ResourceQuota", "LimitRange")
Placement = dict[str, list[str]]  # the nodes of each workload's pods, in the order of their names


def _app(pod: Obj) -> str:
    return str(pod["metadata"]["labels"]["app"])


def runs(pod: Obj) -> bool:
    return pod["status"]["phase"] == "Running" and "deletionTimestamp" not in pod["metadata"]


def _tried(pod: Obj) -> bool:
    """It runs, or the scheduler has found no node for it."""
    refused = any(c.get("reason") == "Unschedulable" for c in pod["status"].get("conditions", []))
    return runs(pod) or (refused and "nodeName" not in pod["spec"]
                          and "nominatedNodeName" not in pod["status"])


def _census(pods: list[Obj]) -> Counter[str]:
    return Counter(_app(pod) for pod in pods if _app(pod) != BACKLOG)


def _all_run(pods: list[Obj], wanted: Counter[str]) -> bool:
    return _census(pods) >= wanted and all(runs(pod) for pod in pods if _app(pod) != BACKLOG)


def _complete(api: Api, manifest: Obj, pods: list[Obj]) -> bool:
    if manifest["kind"] in ("Job", "Pod"):  # no pod ever ends, so all must run at once
        return _census(pods)[manifest["metadata"]["name"]] == pod_count(manifest)
    live = api.call("GET", location(manifest))
    spec, status = live["spec"], Counter(live.get("status", {}))
    if status["observedGeneration"] != live["metadata"]["generation"]:
        return False
    if live["kind"] == "DaemonSet":
        wanted = status["desiredNumberScheduled"]
        return status["updatedNumberScheduled"] == status["numberAvailable"] == wanted
    kept = spec.get("updateStrategy", {}).get("rollingUpdate", {}).get("partition", 0)
    return (status["replicas"] == status["availableReplicas"] == spec["replicas"]
            and status["updatedReplicas"] >= spec["replicas"] - kept)


def _create(api: Api, manifest: Obj) -> None:
    """Create an object as `kubectl apply` would, without the cost of starting it."""
    applied = {"kubectl.kubernetes.io/last-applied-configuration": json.dumps(manifest)}
    api.create({**manifest, "metadata": {**manifest["metadata"], "annotations": applied}})


def _apply(cluster: Cluster, manifest: Obj) -> bool:
    """Apply a manifest, and say whether admission let it in."""
    ran = subprocess.run(
        [binary("kubectl"), f"--kubeconfig={cluster.kubeconfig}", "apply", "--validate=false",
         f"--cache-dir={cluster.scratch}/cache", "-f", "-"],
        capture_output=True, text=True, input=json.dumps(manifest))
    if ran.returncode and "(Forbidden)" not in ran.stderr:
        raise ApiError(ran.stderr)
    return ran.returncode == 0


def clear(api: Api) -> None:
    while kinds := [kind for kind in OWNED if api.items(kind)]:
        for kind, namespace in itertools.product(kinds, (NAMESPACE, CANARIES)):
            api.purge(kind, namespace)
        time.sleep(0.05)
    api.purge("Node")


def _bind(api: Api, pod: Obj, left: Placement) -> None:
    if owner_kind(pod) == "DaemonSet":
        (rule,) = pod["spec"]["affinity"]["nodeAffinity"].values()
        node = rule["nodeSelectorTerms"][0]["matchFields"][0]["values"][0]
    else:
        node = left[_app(pod)].pop(0)
    api.call("POST", f"{location(pod)}/binding",
             {"metadata": {"name": pod["metadata"]["name"]}, "target": {"name": node}})


def _build(stage: Stage, story: Story, placement: Placement | None) -> bool:
    """Bring the story's cluster up: placed by the scheduler, or as an earlier play was."""
    api = stage.api
    stage.stop_scheduler()
    stage.changing = False
    clear(api)
    for node in story.nodes:
        api.create(node)
    if placement is None:
        stage.start_scheduler()
    for workload in sorted(story.workloads, key=lambda w: w["kind"] != "DaemonSet"):
        _create(api, workload)
        if replicas := story.scaled.get(workload["metadata"]["name"]):
            api.call("PATCH", f"{location(workload)}/scale", {"spec": {"replicas": replicas}})
    left = copy.deepcopy(placement)

    def step(pods: list[Obj]) -> bool:
        for pod in pods:
            if left and "nodeName" not in pod["spec"]:
                _bind(api, pod, left)
        return all(map(runs, pods)) and all(_complete(api, w, pods) for w in story.workloads)

    # A story that does not fit is only skipped, so a refusal need not be made sure of.
    hopeless = placement is None and not stage.settle(
        lambda pods: step(pods) or any(_tried(p) and not runs(p) for p in pods))
    return not hopeless and stage.settle(step, patient=placement is not None)


def _add_backlog(stage: Stage, story: Story) -> None:
    api = stage.api
    free = Counter({n["metadata"]["name"]: 1000 * int(n["status"]["allocatable"]["cpu"])
                    for n in story.nodes})
    for pod in api.items("Pod"):
        free[pod["spec"]["nodeName"]] -= cpu_of(pod)
    workloads.size_of(story.backlog)["requests"]["cpu"] = f"{max(free.values()) + 100}m"
    _create(api, story.backlog)
    stage.settle(lambda pods: sum(_app(p) == BACKLOG and (_tried(p) or not stage.scheduler)
                                  for p in pods) == pod_count(story.backlog))


def _guard(stage: Stage, story: Story) -> None:
    api = stage.api
    if story.backlog:
        _add_backlog(stage, story)
    if story.unready:
        nodes = {p["spec"]["nodeName"]: p for p in api.items("Pod") if _app(p) == story.unready}
        set_ready(api, nodes.get(story.drain) or nodes[min(nodes)], False)
        time.sleep(0.3)
    for guard in story.guards:
        api.create(guard)
    watched = [guard for guard in story.guards if guard["kind"] != "LimitRange"]
    stage.settle(lambda _: all(has_status(api, guard) for guard in watched))


def _cordon(api: Api, nodes: list[str], cordoned: bool) -> None:
    for node in nodes:
        api.call("PATCH", f"/api/v1/nodes/{node}", {"spec": {"unschedulable": cordoned}})
    time.sleep(0.2)  # the scheduler hears of nodes and of pods by separate watches


def _empty(stage: Stage, nodes: list[str]) -> bool:
    """Cordon the nodes and evict their pods again and again, as `kubectl drain` does."""
    def step(pods: list[Obj]) -> bool:
        held = [pod for pod in pods
                if pod["spec"].get("nodeName") in nodes and owner_kind(pod) != "DaemonSet"]
        for pod in held:
            meta = pod["metadata"]
            with suppress(ApiError):  # refused for now
                stage.api.call("POST", f"{location(pod)}/eviction", {
                    "apiVersion": "policy/v1", "kind": "Eviction",
                    "metadata": {"name": meta["name"]},
                    "deleteOptions": {"preconditions": {"uid": meta["uid"]}}})
        return not held

    _cordon(stage.api, nodes, True)
    return stage.settle(step)


def _add_spares(stage: Stage, story: Story) -> list[str]:
    api, names = stage.api, [f"spare-{number}" for number in range(story.surge)]
    model = next(node for node in story.nodes if node["metadata"]["name"] == story.upgrade[0])
    for name in names:
        labels = {**model["metadata"]["labels"], objects.HOST: name}
        api.create({**model, "metadata": {"name": name, "labels": labels}})
    daemons = len(names) * sum(w["kind"] == "DaemonSet" for w in story.workloads)
    stage.settle(lambda pods: daemons == sum(
        runs(p) and owner_kind(p) == "DaemonSet" and p["spec"]["nodeName"] in names for p in pods))
    return names


def _upgrade(stage: Stage, story: Story, before: Counter[str]) -> bool:
    """A node is away for minutes, so the cluster comes to rest before and after its return."""
    api, spares = stage.api, _add_spares(stage, story)
    for start in range(0, len(story.upgrade), story.at_once):
        batch = story.upgrade[start:start + story.at_once]
        if not _empty(stage, batch):
            return False
        stage.settle(lambda pods: _census(pods) >= before and all(map(_tried, pods)))
        _cordon(api, batch, False)
        stage.settle(lambda pods: _all_run(pods, before))
    if spares and not _empty(stage, spares):
        return False
    for name in spares:
        api.call("DELETE", f"/api/v1/nodes/{name}")

    def step(pods: list[Obj]) -> bool:
        orphans = [pod for pod in pods if pod["spec"].get("nodeName") in spares]
        for pod in orphans:  # as the pod garbage collector would
            with suppress(ApiError):
                api.call("DELETE", location(pod), {"gracePeriodSeconds": 0})
        return not orphans and _all_run(pods, before)

    return stage.settle(step)


def _change(stage: Stage, story: Story) -> Obj:
    api, manifest = stage.api, story.manifest
    stage.changing = True
    for pod in (pods := api.items("Pod")):
        skip_job_backoff(api, pod)
    before = _census(pods)
    if not stage.scheduler:
        stage.start_scheduler()
    if story.upgrade:
        return {"finishes": _upgrade(stage, story, before)}
    if story.drain:
        emptied = _empty(stage, [story.drain])
        return {"finishes": emptied and stage.settle(lambda pods: _all_run(pods, before)),
                "emptied": emptied}
    del before[manifest["metadata"]["name"]]
    return {"finishes": _apply(stage.cluster, manifest) and stage.settle(
        lambda pods: _all_run(pods, before) and _complete(api, manifest, pods))}


def _play(stage: Stage, story: Story) -> Obj | None:
    if not _build(stage, story, None):
        return None
    placement: Placement = {}
    for pod in stage.api.items("Pod"):
        placement.setdefault(_app(pod), []).append(pod["spec"]["nodeName"])
    if story.drain and {"solo", "batch"} & placement.keys():  # drain what the story is about
        story.drain = (placement.get("solo") or placement["batch"])[0]
    _guard(stage, story)
    snapshot = stage.api.snapshot(DUMPED)
    snapshot["items"] = [item for item in snapshot["items"]
                         if item["metadata"].get("namespace") != CANARIES]
    end = _change(stage, story)
    for _ in range(PLAYS - 1):
        if not _build(stage, story, placement):
            return None
        _guard(stage, story)
        if _change(stage, story) != end:
            print(story.name, "ends in more than one way", file=sys.stderr)
            return None
    if story.upgrade:
        end |= {"upgrade": story.upgrade, "at_once": story.at_once, "surge": story.surge}
    return {"case": story.name, "features": story.features, "snapshot": snapshot,
            "manifest": story.manifest, "drain": story.drain, **end}


def _try(stage: Stage, story: Story) -> Obj | None:
    try:
        return _play(stage, story)
    except (ApiError, IndexError) as error:  # a build raced with the clearing of the last one
        print(story.name, "is dropped:", repr(error), file=sys.stderr)
        return None


def record_changes(seed: int, count: int, out: Path) -> None:
    rows: list[Obj] = []
    try:
        with (control_plane(watch_cache=True) as cluster,
              cluster.controllers(CONTROLLERS) as manager,
              closing(Stage(cluster, manager)) as stage):
            for name in (NAMESPACE, CANARIES):
                cluster.api.create({"kind": "Namespace", "metadata": {"name": name}})
            for obj in objects.fixtures():
                if obj["kind"] == "PriorityClass":
                    cluster.api.create(obj)
            stories = (workloads.story(seed, number) for number in itertools.count())
            for row in itertools.islice(filter(None, (_try(stage, s) for s in stories)), count):
                rows.append(row)
                print(time.strftime("%T"), row["case"], *row["features"], row["finishes"],
                      file=sys.stderr)
    finally:  # an interrupted recording keeps the cases that it has
        subprocess.run(["zstd", "-19", "-qf", "-o", out], check=True,
                       input="".join(json.dumps(row) + "\n" for row in rows).encode())
