"""The scheduler's answers to the cases of `record`, under random configurations."""

import json
import subprocess
import sys
from pathlib import Path

import generate
import objects
import placement as p
import sizing as z
from api import Obj, location
from cluster import control_plane
from objects import GPU, HOST, ZONE
from record import ask
from scene import Scene

SCORERS = ("TaintToleration", "NodeAffinity", "NodeResourcesFit", "PodTopologySpread",
           "InterPodAffinity", "NodeResourcesBalancedAllocation", "ImageLocality")
OPTIONAL_FILTERS = ("NodeUnschedulable", "TaintToleration", "NodeAffinity", "NodePorts",
                    "PodTopologySpread", "InterPodAffinity")
ESSENTIAL = ("PrioritySort", "NodeResourcesFit", "DefaultBinder")
RESOURCES = ("cpu", "memory", GPU, "ephemeral-storage", "hugepages-2Mi", "pods")
LICENCE = "example.com/licence"


def _named(names: list[str]) -> list[Obj]:
    return [{"name": name} for name in names]


def _weighted(s: Scene, names: list[str], most: int = 20) -> list[Obj]:
    return [{"name": name, **({"weight": s.rng.randint(0, most)} if s.chance(0.85) else {})}
            for name in names]


def _multi_point(s: Scene) -> Obj:
    optional = sorted({*SCORERS, *OPTIONAL_FILTERS, "DefaultPreemption"} - set(ESSENTIAL))
    if s.chance(0.25):
        kept = [*ESSENTIAL, *s.some(optional, 0.75)]
        return {"disabled": _named(["*"]), "enabled": _weighted(s, s.rng.sample(kept, len(kept)))}
    return {"disabled": _named(s.some(optional, 0.12)),
            "enabled": _weighted(s, s.some(SCORERS, 0.3))}


def _plugins(s: Scene) -> Obj:
    plugins: Obj = {"multiPoint": _multi_point(s)} if s.chance(0.5) else {}
    # A plugin that is turned on at one point needs the step that prepares for it.
    if s.chance(0.5):
        enabled = s.few(SCORERS, 4)
        disabled = ["*"] if s.chance(0.3) else s.some(SCORERS, 0.2)
        plugins["score"] = {"enabled": _weighted(s, enabled), "disabled": _named(disabled)}
        plugins["preScore"] = {"enabled": _named([n for n in enabled if n != "ImageLocality"])}
    if s.chance(0.4):
        enabled = s.some((*OPTIONAL_FILTERS, "NodeResourcesFit"), 0.3)
        s.rng.shuffle(enabled)
        plugins["filter"] = {"enabled": _named(enabled),
                             "disabled": _named(s.some(OPTIONAL_FILTERS, 0.3))}
        prepared = [name for name in enabled if name not in OPTIONAL_FILTERS[:2]]
        plugins["preFilter"] = {"enabled": _named(prepared)}
    if s.chance(0.1):
        plugins["postFilter"] = {"disabled": _named([s.pick("*", "DefaultPreemption")])}
    return plugins


def _fit(s: Scene) -> Obj:
    strategy: Obj = {"type": s.pick("LeastAllocated", "MostAllocated", "RequestedToCapacityRatio")}
    if s.chance(0.7):
        strategy["resources"] = _weighted(s, s.few(RESOURCES, 5), 100)
    if strategy["type"] == "RequestedToCapacityRatio":
        strategy["requestedToCapacityRatio"] = {"shape": [
            {"utilization": percent, "score": s.rng.randint(0, 10)}
            for percent in sorted(s.few(range(0, 101, 5), 4))]}
    args: Obj = {"scoringStrategy": strategy}
    if s.chance(0.3):
        args |= s.pick({"ignoredResources": s.few((LICENCE, GPU, "cpu", "hugepages-2Mi"), 3)},
                       {"ignoredResourceGroups": s.few(("example.com", "nvidia.com"), 2)})
        if s.chance(0.6):
            s.probe["spec"]["containers"][0]["resources"].setdefault("limits", {})[LICENCE] = "1"
    return args


def _balance(s: Scene) -> Obj:
    return {"resources": _named(s.few(RESOURCES, 5))}


def _added_affinity(s: Scene) -> Obj:
    stand_in = Scene(s.rng, s.nodes, probe={"spec": {}})
    for feature in s.few((p.node_affinity, p.soft_node_affinity), 2):
        feature(stand_in)
    return {"addedAffinity": stand_in.probe["spec"]["affinity"]["nodeAffinity"]}


def _pod_affinity(s: Scene) -> Obj:
    return {"hardPodAffinityWeight": s.pick(0, 1, 10, 100),
            "ignorePreferredTermsOfExistingPods": s.chance(0.3)}


def _spread(s: Scene) -> Obj:
    return {"defaultingType": "List", "defaultConstraints": [
        {"topologyKey": key, "maxSkew": s.pick(1, 1, 2, 3), "whenUnsatisfiable": mode,
         **{policy: s.pick("Honor", "Ignore")
            for policy in s.some(("nodeAffinityPolicy", "nodeTaintsPolicy"), 0.3)}}
        for key in (HOST, ZONE, "rack") for mode in ("DoNotSchedule", "ScheduleAnyway")
        if s.chance(0.3)]}


ARGUMENTS = {"NodeResourcesFit": (0.7, _fit), "NodeResourcesBalancedAllocation": (0.4, _balance),
             "NodeAffinity": (0.3, _added_affinity), "InterPodAffinity": (0.5, _pod_affinity),
             "PodTopologySpread": (0.5, _spread)}


def _profile(s: Scene, name: str) -> Obj:
    return {"schedulerName": name, "plugins": _plugins(s),
            "pluginConfig": [{"name": plugin, "args": draw(s)}
                             for plugin, (chance, draw) in ARGUMENTS.items() if s.chance(chance)]}


def _peers(s: Scene) -> list[Obj]:
    """A Service or a ReplicaSet of the probe's, without which it gets no default spread."""
    meta = s.probe["metadata"]
    labels = {"app": meta["labels"].setdefault("app", "web")}
    own = {"namespace": meta["namespace"], "name": "peers"}
    if s.chance(0.5):
        return [{"kind": "Service", "metadata": own,
                 "spec": {"selector": labels, "clusterIP": "None"}}]
    meta["ownerReferences"] = [{"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "peers",
                                "uid": "peers", "controller": True}]
    template = {"metadata": {"labels": labels},
                "spec": {"containers": [objects.container("c0", {})]}}
    return [{"kind": "ReplicaSet", "metadata": own,
             "spec": {"replicas": 1, "selector": {"matchLabels": labels}, "template": template}}]


def _configure(case: generate.Case) -> Obj:
    s = case.scene
    if case.family == "score":
        for feature in s.some((z.gpu, z.ephemeral_storage, p.existing_affinity), 0.4):
            if feature.__name__ not in case.features:
                feature(s)
                case.features.append(feature.__name__)
    names = s.pick(["default-scheduler"], ["default-scheduler", "second"])
    s.probe["spec"]["schedulerName"] = s.pick(*names, names[-1])
    return {"profiles": [_profile(s, name) for name in names]}


def save(rows: list[Obj], out: Path) -> None:
    text = "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows)
    subprocess.run(["zstd", "-qf", "-19", "-o", str(out)], input=text.encode(), check=True)


def record_profiles(seed: int, count: int, out: Path) -> None:
    rows = []
    with control_plane(watch_cache=False) as cluster:
        api = cluster.api
        for obj in objects.fixtures():
            api.create(obj)
        for index in range(count):
            case = generate.make(seed, ("score", "filter", "score", "preempt")[index % 4], index)
            cluster.settings = _configure(case)
            peers = _peers(case.scene) if case.scene.chance(0.6) else []
            for obj in peers:
                api.create(obj)
            row = ask(cluster, case) | {"profile": "default"}
            for obj in peers:
                row["snapshot"]["items"] += [each for each in api.items(obj["kind"])
                                             if each["metadata"]["name"] == "peers"]
                api.call("DELETE", location(obj))
            row["snapshot"]["items"].append({"apiVersion": "kubescheduler.config.k8s.io/v1",
                                             "kind": "KubeSchedulerConfiguration",
                                             **cluster.settings})
            rows.append(row)
            print(case.name, file=sys.stderr)
    save(rows, out)
