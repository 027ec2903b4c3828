"""A minimal client for the throwaway API server."""

import http.client
import json
import ssl
from pathlib import Path
from typing import Any

Obj = dict[str, Any]

LOOPBACK = "127.0.0.1"

# kind -> (apiVersion, plural)
KINDS = {
    "Node": ("v1", "nodes"),
    "Pod": ("v1", "pods"),
    "Service": ("v1", "services"),
    "Namespace": ("v1", "namespaces"),
    "ResourceQuota": ("v1", "resourcequotas"),
    "PriorityClass": ("scheduling.k8s.io/v1", "priorityclasses"),
    "PodDisruptionBudget": ("policy/v1", "poddisruptionbudgets"),
    "RuntimeClass": ("node.k8s.io/v1", "runtimeclasses"),
    "Deployment": ("apps/v1", "deployments"),
    "ReplicaSet": ("apps/v1", "replicasets"),
    "StatefulSet": ("apps/v1", "statefulsets"),
    "DaemonSet": ("apps/v1", "daemonsets"),
    "ControllerRevision": ("apps/v1", "controllerrevisions"),
    "Job": ("batch/v1", "jobs"),
    "LimitRange": ("v1", "limitranges"),
    "PersistentVolume": ("v1", "persistentvolumes"),
    "PersistentVolumeClaim": ("v1", "persistentvolumeclaims"),
    "StorageClass": ("storage.k8s.io/v1", "storageclasses"),
    "DeviceClass": ("resource.k8s.io/v1", "deviceclasses"),
    "DeviceTaintRule": ("resource.k8s.io/v1alpha3", "devicetaintrules"),
    "ResourceSlice": ("resource.k8s.io/v1", "resourceslices"),
    "ResourceClaim": ("resource.k8s.io/v1", "resourceclaims"),
    "ResourceClaimTemplate": ("resource.k8s.io/v1", "resourceclaimtemplates"),
}
SNAPSHOT_KINDS = ("Node", "Pod", "Namespace", "PriorityClass", "PodDisruptionBudget")


class ApiError(RuntimeError):
    """The server answered with an error status."""


def collection(kind: str, namespace: str | None = None) -> str:
    version, plural = KINDS[kind]
    root = "/api" if version == "v1" else "/apis"
    scope = f"/namespaces/{namespace}" if namespace else ""
    return f"{root}/{version}{scope}/{plural}"


def location(obj: Obj) -> str:
    meta = obj["metadata"]
    return f"{collection(obj['kind'], meta.get('namespace'))}/{meta['name']}"


class Api:
    """One keep-alive HTTPS connection to a loopback port."""

    def __init__(self, port: int, cert: Path, token: str) -> None:
        self.port, self.cert, self.token = port, cert, token
        context = ssl.create_default_context(cafile=cert)
        self._conn = http.client.HTTPSConnection(LOOPBACK, port, context=context, timeout=120)

    def open(self, method: str, path: str, body: Obj | None = None) -> http.client.HTTPResponse:
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": media}
        try:
            self._conn.request(method, path, json.dumps(body).encode() if body else None, headers)
            response = self._conn.getresponse()
        except OSError:
            self._conn.close()
            raise
        if response.status >= 300:
            raise ApiError(f"{method} {path}: {response.status} {response.read().decode()}")
        return response

    def call(self, method: str, path: str, body: Obj | None = None) -> Obj:
        answer: Obj = json.load(self.open(method, path, body))
        return answer

    def create(self, obj: Obj) -> None:
        """Create an object, then play the kubelet or controller that would set its state."""
        kind, meta = obj["kind"], obj["metadata"]
        body = {"apiVersion": KINDS[kind][0], **obj}
        self.call("POST", collection(kind, meta.get("namespace")), body)
        if "status" in obj and kind != "Node":  # only a Node keeps its status on creation
            self.set_status(obj, obj["status"])
        if "deletionGracePeriodSeconds" in meta:  # with no kubelet it stays terminating
            self.call("DELETE", location(obj))

    def set_status(self, obj: Obj, status: Obj) -> None:
        self.call("PATCH", f"{location(obj)}/status", {"status": status})

    def purge(self, kind: str, namespace: str | None = None) -> None:
        options = "gracePeriodSeconds=0&propagationPolicy=Background"  # no collector is running
        self.open("DELETE", f"{collection(kind, namespace)}?{options}").read()

    def items(self, kind: str) -> list[Obj]:
        found = self.call("GET", collection(kind))["items"]
        for item in found:
            item["metadata"].pop("managedFields", None)
        return [{"apiVersion": KINDS[kind][0], "kind": kind, **item} for item in found]

    def snapshot(self, kinds: tuple[str, ...] = SNAPSHOT_KINDS) -> Obj:
        """The cluster as one v1 List, the shape kubectl prints."""
        items = [item for kind in kinds for item in self.items(kind)]
        return {"apiVersion": "v1", "items": items, "kind": "List",
                "metadata": {"resourceVersion": ""}}
