"""What Volcano's scheduler does for one waiting PodGroup, among queues with random shares.

Every pod asks for one CPU, so the counts of pods started and evicted do not depend on the nodes
that it picks. Other waiting pods suit no node, and only add to the demand of their queues.
"""

import json
import os
import sys
import time
from collections import Counter
from pathlib import Path
from random import Random

import objects
from api import KINDS, Api, ApiError, Obj, location
from cluster import Cluster, control_plane, daemon
from profiles import save

GROUP = "scheduling.volcano.sh"
NAMESPACE = "shop"
CUSTOM = {"Queue": (f"{GROUP}/v1beta1", "queues"), "PodGroup": (f"{GROUP}/v1beta1", "podgroups"),
          "Numatopology": ("nodeinfo.volcano.sh/v1alpha1", "numatopologies")}
CYCLES = 6


def _define(api: Api) -> None:
    for kind, (version, plural) in CUSTOM.items():
        group, name = version.split("/")
        schema = {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
        api.call("POST", "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", {
            "metadata": {"name": f"{plural}.{group}"},
            "spec": {"group": group, "names": {"kind": kind, "plural": plural},
                     "scope": "Namespaced" if kind == "PodGroup" else "Cluster",
                     "versions": [{"name": name, "served": True, "storage": True,
                                   "schema": {"openAPIV3Schema": schema},
                                   "subresources": {"status": {}} if kind == "Queue" else {}}]}})
    KINDS.update(CUSTOM)
    for _ in range(100):
        try:
            for kind in CUSTOM:
                api.items(kind)
            return
        except ApiError:
            time.sleep(0.1)


def _config(rng: Random) -> Obj:
    gang = {"name": "gang", "enablePreemptable": rng.random() < 0.5}
    first = [{"name": "priority"}, gang, {"name": "conformance"}]
    second = [{"name": "overcommit"}, {"name": "drf", "enablePreemptable": False},
              {"name": "predicates"}, {"name": "proportion"}, {"name": "nodeorder"}]
    evicts = rng.choice(([], ["preempt"], ["preempt"], ["reclaim"], ["reclaim"]))
    return {"actions": ", ".join(["enqueue", "allocate", *evicts, "backfill"]),
            "tiers": [{"plugins": first}, {"plugins": second}]}


def _queue(rng: Random, name: str, total: int) -> Obj:
    spec: Obj = {"weight": rng.choice((1, 1, 2, 3)), "reclaimable": rng.random() < 0.8}
    least = rng.randint(1, total // 4) if rng.random() < 0.3 else 0
    if least:
        spec["guarantee"] = {"resource": {"cpu": str(least)}}
    if rng.random() < 0.25:
        spec["capability"] = {"cpu": str(rng.randint(total // 3, total)), "memory": "1Ti"}
    return {"kind": "Queue", "metadata": {"name": name}, "spec": spec, "status": {"state": "Open"}}


def _group(name: str, queue: str, least: int, priority: str, phase: str) -> Obj:
    return {"kind": "PodGroup", "metadata": {"namespace": NAMESPACE, "name": name},
            "spec": {"queue": queue, "minMember": least, "priorityClassName": priority},
            "status": {"phase": phase}}


def _pods(group: Obj, specs: list[Obj], preemptable: bool = True) -> list[Obj]:
    name, pods = group["metadata"]["name"], []
    for index, spec in enumerate(specs):
        pod = objects.pod(NAMESPACE, f"{name}-{index}", {},
                          [objects.container("c", {"requests": {"cpu": "1"}})])
        pod["metadata"]["annotations"] = {"scheduling.k8s.io/group-name": name,
                                          "volcano.sh/preemptable": str(preemptable).lower()}
        pod["spec"] |= {"schedulerName": "volcano", **spec}
        if "nodeName" in spec:
            pod["status"] = {"phase": "Running"}
        pods.append(pod)
    return pods


def _scene(rng: Random) -> list[Obj]:
    sizes = [rng.choice((4, 6, 8)) for _ in range(rng.randint(2, 3))]
    made = [objects.node(f"n{i}", {}, {"cpu": str(size), "memory": "64Gi", "pods": "110"})
            for i, size in enumerate(sizes)]
    slots = [{"nodeName": f"n{i}"} for i, size in enumerate(sizes) for _ in range(size)]
    rng.shuffle(slots)
    del slots[:rng.choice((0, 0, 0, 1, 3, 6))]
    queues = ["default", "b", "c"][:rng.choice((1, 2, 2, 3, 3))]
    made += [_queue(rng, name, sum(sizes)) for name in queues]
    while slots:
        size = rng.randint(1, min(5, len(slots)))
        group = _group(f"g{len(slots)}", rng.choice(queues), rng.choice((1, 1, 1, size)),
                       rng.choice(("low", "low", "high")), "Running")
        made += [group, *_pods(group, [slots.pop() for _ in range(size)], rng.random() < 0.85)]
    for queue in queues[1:]:
        if rng.random() < 0.4:
            group = _group(f"backlog-{queue}", queue, 1, "low", "Inqueue")
            made += [group, *_pods(group, [{"nodeSelector": {"none": "x"}}] * rng.randint(1, 8))]
    size = rng.choice((1, 1, 2, 3, 4))
    probe = _group("probe", "default", size, rng.choice(("low", "medium", "medium")), "Pending")
    if rng.random() < 0.3:
        probe["spec"]["minResources"] = {"cpu": str(size)}
    return [*made, probe, *_pods(probe, [{}] * size)]


def _ask(cluster: Cluster, program: Path, rng: Random) -> Obj:
    api, config, made = cluster.api, _config(rng), _scene(rng)
    for obj in made:
        if obj["kind"] == "PodGroup":  # its status is no subresource
            api.call("POST", location(obj).rpartition("/")[0],
                     {"apiVersion": KINDS["PodGroup"][0], **obj})
        else:
            api.create(obj)
    snapshot = api.snapshot(("Node", "Pod", "PriorityClass", "Queue", "PodGroup"))
    snapshot["items"].append({"apiVersion": "v1", "kind": "ConfigMap",
                              "metadata": {"name": "volcano-scheduler-configmap"},
                              "data": {"volcano-scheduler.conf": json.dumps(config)}})
    (cluster.scratch / "conf").mkdir(exist_ok=True)  # it reloads whenever that folder changes
    (cluster.scratch / "conf" / "volcano").write_text(json.dumps(config))
    flags = [f"--kubeconfig={cluster.kubeconfig}", "--scheduler-conf=conf/volcano", "-v=4",
             "--leader-elect=false", "--schedule-period=100ms", "--log-flush-frequency=50ms"]
    with daemon(cluster.scratch, str(program), flags) as running:
        running.wait(lambda: running.log.read_text().count("End scheduling") >= CYCLES)
    queue_of = {each["metadata"]["name"]: each["spec"]["queue"] for each in api.items("PodGroup")}
    started, evicted = 0, Counter[str]()
    for pod in api.items("Pod"):
        group = pod["metadata"]["annotations"]["scheduling.k8s.io/group-name"]
        started += group == "probe" and "nodeName" in pod["spec"]
        evicted[queue_of[group]] += "deletionTimestamp" in pod["metadata"]
    for kind, namespace in {(obj["kind"], obj["metadata"].get("namespace")) for obj in made}:
        api.purge(kind, namespace)
    return {"snapshot": snapshot, "started": started, "evicted": dict(+evicted)}


def record_volcano(seed: int, count: int, out: Path) -> None:
    rows = []
    # Guarantees can take the shares past the whole, which later versions put up with.
    os.environ["PANIC_ON_ERROR"] = "false"
    with control_plane(watch_cache=False) as cluster:
        program = cluster.scratch / "vc-scheduler"
        program.symlink_to(Path(os.environ["VOLCANO_SCHEDULER"]).resolve())
        _define(cluster.api)
        for obj in objects.fixtures():
            cluster.api.create(obj)
        for index in range(count):
            row = _ask(cluster, program, Random(f"{seed}/{index}"))
            rows.append({"case": f"volcano-{index:03}", **row})
            print(index, row["started"], row["evicted"], file=sys.stderr)
    save(rows, out)
