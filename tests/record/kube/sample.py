"""A realistic 20-node cluster, placed by the real scheduler and printed by the real kubectl."""

import subprocess
import uuid
from pathlib import Path
from typing import NamedTuple

import objects
from api import Api, Obj
from cluster import binary, control_plane
from objects import GPU, HOST, ZONE

RESOURCES = "nodes,pods,pdb,priorityclasses,namespaces,resourcequotas"
POOLS = (  # name, nodes, capacity, allocatable, taint
    ("general", 11, {"cpu": "8", "memory": "32386544Ki"},
     {"cpu": "7910m", "memory": "31369712Ki"}, None),
    ("batch", 5, {"cpu": "16", "memory": "64453764Ki"},
     {"cpu": "15890m", "memory": "61454468Ki"}, {"key": "spot", "value": "true"}),
    ("gpu", 4, {"cpu": "48", "memory": "195758872Ki", GPU: "4"},
     {"cpu": "47810m", "memory": "187037464Ki", GPU: "4"}, {"key": GPU, "value": "present"}))


class Workload(NamedTuple):
    namespace: str
    app: str
    owner: str
    replicas: int
    priority: str
    requests: dict[str, str]
    pool: str | None = None


WORKLOADS = (
    Workload("kube-system", "node-logs", "DaemonSet", 20, "system-node-critical",
             {"cpu": "100m", "memory": "200Mi"}),
    Workload("kube-system", "dns", "ReplicaSet", 2, "system-cluster-critical",
             {"cpu": "100m", "memory": "70Mi"}),
    Workload("shop", "db", "StatefulSet", 3, "critical", {"cpu": "4", "memory": "16Gi"}),
    Workload("shop", "web", "ReplicaSet", 18, "high", {"cpu": "1.5", "memory": "2Gi"}),
    Workload("shop", "cache", "ReplicaSet", 6, "high", {"cpu": "500m", "memory": "8G"}),
    Workload("shop-dev", "preview", "ReplicaSet", 8, "low", {"cpu": "250m", "memory": "512Mi"}),
    Workload("shop-dev", "shell", "ReplicaSet", 2, "", {}),
    Workload("research", "train", "Job", 5, "medium",
             {"cpu": "20", "memory": "80Gi", GPU: "3"}, "gpu"),
    Workload("research", "notebook", "StatefulSet", 2, "low",
             {"cpu": "4", "memory": "16Gi", GPU: "1"}, "gpu"),
    Workload("research", "etl", "Job", 14, "scavenger", {"cpu": "6", "memory": "12Gi"}, "batch"))


def _nodes() -> list[Obj]:
    nodes: list[Obj] = []
    for pool, count, capacity, allocatable, taint in POOLS:
        for index in range(count):
            name = f"{pool}-{index:02}"
            common = {"pods": "110", "ephemeral-storage": "104845292Ki", "hugepages-2Mi": "0"}
            node = objects.node(name, {
                "pool": pool, ZONE: f"east-1{'abc'[index % 3]}", "kubernetes.io/os": "linux",
                "kubernetes.io/arch": "amd64", "topology.kubernetes.io/region": "east-1",
            }, common | allocatable | {"ephemeral-storage": "95551679124"})
            node["spec"]["taints"] = [{**taint, "effect": "NoSchedule"}] if taint else []
            node["status"] |= {
                "capacity": common | capacity,
                "addresses": [{"type": "InternalIP", "address": f"198.51.100.{len(nodes) + 1}"}],
                "images": [{"names": ["demo/node-logs:1.4"], "sizeBytes": 48211093}],
                "nodeInfo": {"kubeletVersion": "v1.34.3", "operatingSystem": "linux",
                             "architecture": "amd64"}}
            nodes.append(node)
    nodes[10]["spec"] = {"unschedulable": True, "taints": [
        {"key": "node.kubernetes.io/unschedulable", "effect": "NoSchedule"}]}
    return nodes


def _pod(load: Workload, index: int, nodes: list[Obj]) -> Obj:
    limits = {key: value for key, value in load.requests.items() if key != "cpu"}
    main = objects.container(load.app, {"requests": load.requests, "limits": limits},
                             f"demo/{load.app}:1.4")
    main["env"] = [{"name": "GREETING", "value": 'héllo: "world"\nsecond line'},
                   {"name": "DEBUG", "value": "false"}]
    pod = objects.pod(load.namespace, f"{load.app}-{index}", {"app": load.app}, [main])
    pod["metadata"]["ownerReferences"] = [{
        "apiVersion": "batch/v1" if load.owner == "Job" else "apps/v1", "kind": load.owner,
        "name": load.app, "controller": True, "uid": str(uuid.uuid5(uuid.NAMESPACE_OID, load.app))}]
    spec, selector = pod["spec"], {"matchLabels": {"app": load.app}}
    spec["priorityClassName"] = load.priority
    if load.pool:
        spec["nodeSelector"] = {"pool": load.pool}
        spec["tolerations"] = [{"key": GPU if load.pool == "gpu" else "spot", "operator": "Exists"}]
    if load.owner == "DaemonSet":
        spec["tolerations"] = [{"operator": "Exists"}]
        main["ports"] = [{"containerPort": 2020, "hostPort": 2020}]
        objects.set_affinity(pod, "nodeAffinity", "required", {"nodeSelectorTerms": [{
            "matchFields": [{"key": "metadata.name", "operator": "In",
                             "values": [nodes[index]["metadata"]["name"]]}]}]})
    if load.app == "web":
        spec["topologySpreadConstraints"] = [objects.spread(ZONE, selector)]
        proxy = objects.container("proxy", {"requests": {"cpu": "100m", "memory": "128Mi"}})
        spec["initContainers"] = [proxy | {"restartPolicy": "Always"}]
    if load.app in ("db", "cache"):
        objects.set_affinity(pod, "podAntiAffinity", "required", [
            {"labelSelector": selector, "topologyKey": ZONE if load.app == "db" else HOST}])
    return pod


def _policies() -> list[Obj]:
    hard = {"requests.cpu": "256", f"requests.{GPU}": "20"}
    used = {"requests.cpu": "192", f"requests.{GPU}": "17"}
    return [objects.budget("shop", "web", {"matchLabels": {"app": "web"}}, 2, 18),
            objects.budget("shop", "db", {"matchLabels": {"app": "db"}}, 0, 3),
            {"kind": "ResourceQuota", "metadata": {"namespace": "research", "name": "compute"},
             "spec": {"hard": hard}, "status": {"hard": hard, "used": used}}]


def _decided(api: Api) -> bool:
    return all("conditions" in pod["status"] for pod in api.items("Pod"))


def sample(out: Path) -> None:
    with control_plane(watch_cache=False) as cluster:
        api, nodes = cluster.api, _nodes()
        pods = [_pod(load, index, nodes) for load in WORKLOADS for index in range(load.replicas)]
        for obj in (*objects.fixtures(), *nodes, *pods, *_policies()):
            api.create(obj)
        with cluster.scheduler() as scheduler:
            scheduler.wait(lambda: _decided(api), step=1)
        for pod in (p for p in api.items("Pod") if "nodeName" in p["spec"]):
            start = pod["metadata"]["creationTimestamp"]
            api.set_status(pod, {"phase": "Running", "startTime": start})
        out.mkdir(parents=True, exist_ok=True)
        for style in ("json", "yaml"):
            with (out / f"cluster.{style}").open("wb") as sink:
                subprocess.run([binary("kubectl"), f"--kubeconfig={cluster.kubeconfig}",
                                f"--cache-dir={cluster.scratch / 'cache'}", "get", RESOURCES,
                                "-A", "-o", style], stdout=sink, check=True)
