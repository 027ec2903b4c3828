"""Kubernetes workloads, as records for clpack and as objects for kube-scheduler and climport."""

import json
import textwrap
from collections.abc import Iterator
from random import Random

from measure import Obj

HOST, ZONE = "kubernetes.io/hostname", "topology.kubernetes.io/zone"
REPLICAS = 50
STARTED = "2026-01-05T08:00:00Z"


def _nodes(count: int) -> Iterator[tuple[str, Obj, Obj]]:
    """Name, labels and capacity."""
    rng = Random(1)
    for index in range(count):
        cpu = rng.choice((8, 16, 32, 64))
        capacity = {"cpu": str(cpu), "memory": f"{4 * cpu}Gi", "pods": "110"}
        yield f"n{index}", {HOST: f"n{index}", ZONE: "abc"[index % 3]}, capacity


def _pods(count: int, workload: str) -> Iterator[tuple[str, str, Obj]]:
    """Name, app and requests."""
    rng = Random(2)
    for index in range(count):
        if workload == "distinct":
            milli, mib = rng.randint(50, 1500), rng.randint(64, 2800)
        else:
            milli, mib = rng.choice((100, 250, 500, 1000, 2000)), rng.choice((128, 512, 1024, 4096))
        yield f"p{index}", f"app{index // REPLICAS}", {"cpu": f"{milli}m", "memory": f"{mib}Mi"}


def records(nodes: int, pods: int, workload: str) -> Iterator[Obj]:
    for name, labels, capacity in _nodes(nodes):
        yield {"kind": "node", "name": name, "labels": labels, "capacity": capacity}
    for name, app, requests in _pods(pods, workload):
        job: Obj = {"kind": "job", "name": name, "labels": {"app": app}, "requests": requests}
        if workload == "spread":
            term = {"match": f"app={app}", "max_skew": 1}
            job["spread"] = [{**term, "by": ZONE}, {**term, "soft": True}]
        yield job


def deployments(nodes: int) -> Iterator[Obj]:
    """As many Deployments as nodes, each of 30 running pods with a budget and default spreading."""
    for index in range(nodes):
        app, labels = f"app{index}", {"group": "old", ZONE: "abc"[index % 3]}
        capacity = {"cpu": 32, "memory": "128Gi", "pods": 110}
        yield {"kind": "node", "name": f"n{index}", "labels": labels, "capacity": capacity}
        yield {"kind": "controller", "name": app, "replicas": 30}
        match = {"match": f"app={app}"}
        yield {"kind": "disruption_budget", "name": app, **match, "max_unavailable": 1}
        soft = {**match, "soft": True}
        for number in range(30 * index, 30 * index + 30):
            yield {
                "kind": "job",
                "name": f"p{number}",
                "controller": app,
                "labels": {"app": app},
                "requests": {"cpu": (0.25, 0.5, 1)[index % 3], "memory": "1Gi"},
                "node": f"n{7 * number % nodes}",
                "grace": 30,
                "spread": [{**soft, "max_skew": 3}, {**soft, "by": ZONE, "max_skew": 5}],
                "kube": {"qos": "Burstable", "owner": f"ReplicaSet/{app}", "default_spread": True},
            }


def objects(nodes: int, pods: int, workload: str) -> Iterator[Obj]:
    for name, labels, capacity in _nodes(nodes):
        ready = [{"type": "Ready", "status": "True"}]
        yield {
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": name, "labels": labels},
            "status": {"capacity": capacity, "allocatable": capacity, "conditions": ready},
        }
    for name, app, requests in _pods(pods, workload):
        container = {"name": "main", "image": "demo/app:1", "resources": {"requests": requests}}
        spec: Obj = {"containers": [container]}
        if workload == "spread":
            term = {"labelSelector": {"matchLabels": {"app": app}}, "maxSkew": 1}
            spec["topologySpreadConstraints"] = [
                {**term, "topologyKey": ZONE, "whenUnsatisfiable": "DoNotSchedule"},
                {**term, "topologyKey": HOST, "whenUnsatisfiable": "ScheduleAnyway"},
            ]
        metadata = {"name": name, "namespace": "default", "labels": {"app": app}}
        yield {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def _set_running(pod: Obj, index: int, node: str) -> None:
    """Adds what the API server and the kubelet do, which is most of a real dump."""
    uid, app = f"{index:08x}-3c04-4b93-b4fe-93bb411e1ae5", pod["metadata"]["labels"]["app"]
    owner = {"apiVersion": "apps/v1", "controller": True, "kind": "ReplicaSet", "name": app}
    pod["metadata"] |= {
        "annotations": {"prometheus.io/port": "9090", "prometheus.io/scrape": "true"},
        "creationTimestamp": STARTED,
        "ownerReferences": [owner],
        "resourceVersion": str(index),
        "uid": uid,
    }
    probe = {"failureThreshold": 3, "httpGet": {"path": "/healthz", "port": 8080}}
    pod["spec"]["containers"][0] |= {
        "env": [{"name": f"SETTING_{key}", "value": f"{app}-{key}"} for key in range(12)],
        "imagePullPolicy": "IfNotPresent",
        "livenessProbe": probe,
        "ports": [{"containerPort": 8080, "name": "http", "protocol": "TCP"}],
        "terminationMessagePath": "/dev/termination-log",
        "volumeMounts": [{"mountPath": "/etc/app", "name": "settings", "readOnly": True}],
    }
    toleration: Obj = {"effect": "NoExecute", "operator": "Exists", "tolerationSeconds": 300}
    pod["spec"] |= {
        "dnsPolicy": "ClusterFirst",
        "nodeName": node,
        "priority": 0,
        "restartPolicy": "Always",
        "schedulerName": "default-scheduler",
        "terminationGracePeriodSeconds": 30,
        "tolerations": [
            {**toleration, "key": f"node.kubernetes.io/{key}"}
            for key in ("not-ready", "unreachable")
        ],
        "volumes": [{"configMap": {"defaultMode": 420, "name": app}, "name": "settings"}],
    }
    condition = {"lastProbeTime": None, "lastTransitionTime": STARTED, "status": "True"}
    steps = ("Initialized", "Ready", "ContainersReady", "PodScheduled")
    status = {"containerID": f"containerd://{index:064x}", "name": "main", "ready": True}
    pod["status"] = {
        "conditions": [{**condition, "type": step} for step in steps],
        "containerStatuses": [{**status, "state": {"running": {"startedAt": STARTED}}}],
        "phase": "Running",
        "qosClass": "Burstable",
        "startTime": STARTED,
    }


def dump(nodes: int, pods: int) -> Iterator[str]:
    """A cluster as `kubectl get nodes,pods -A -o json` prints it."""
    yield '{\n    "apiVersion": "v1",\n    "items": ['
    for index, item in enumerate(objects(nodes, pods, "plain")):
        if item["kind"] == "Pod":
            _set_running(item, index, f"n{index % nodes}")
        text = textwrap.indent(json.dumps(item, indent=4, sort_keys=True), " " * 8)
        yield f"{',' if index else ''}\n{text}"
    yield '\n    ],\n    "kind": "List"\n}\n'
