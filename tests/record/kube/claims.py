"""Record where kube-scheduler would put a pod that claims devices or volumes.

The scheduler places the earlier pods too, so every allocation and binding in a snapshot is real.
"""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path

import claimants
import objects
from api import KINDS, Api, ApiError, Obj, location
from claimants import NAMESPACE, Scene
from cluster import Cluster, Daemon, control_plane
from record import BOUND, VMODULE, placed, refusal, refused

CONTROLLERS = "persistentvolume-binder,resource-claim-controller"
GATES = "DRAPartitionableDevices=true,DRADeviceTaints=true"
APIS = ",".join(f"resource.k8s.io/{version}=true" for version in ("v1beta1", "v1beta2", "v1alpha3"))
VERSIONED = ("ResourceClaim", "ResourceClaimTemplate", "ResourceSlice", "DeviceClass")
OTHERS = ("Pod", "PersistentVolumeClaim", "PersistentVolume", "StorageClass", "DeviceTaintRule",
          "Node")


def _clear(api: Api) -> None:
    while found := [item for kind in (*OTHERS, *VERSIONED) for item in api.items(kind)]:
        for item in found:
            with suppress(ApiError):  # it may have gone since it was listed
                api.call("DELETE", location(item), {"gracePeriodSeconds": 0})
                api.call("PATCH", location(item), {"metadata": {"finalizers": None}})


def _submit(api: Api, made: list[Obj]) -> Obj:
    """Create a pod behind a gate, so that its claims are made before the scheduler sees it."""
    *needs, pod = made
    for obj in needs:
        api.create(obj)
    api.create({**pod, "spec": {**pod["spec"], "schedulingGates": [{"name": "example.com/wait"}]}})
    due = sum("resourceClaimTemplateName" in each for each in pod["spec"].get("resourceClaims", []))
    while len(api.call("GET", location(pod))["status"].get("resourceClaimStatuses", [])) < due:
        time.sleep(0.02)
    time.sleep(0.1)
    api.call("PATCH", location(pod), {"spec": {"schedulingGates": None}})
    return pod


def _bound(api: Api, scheduler: Daemon, pod: Obj) -> bool:
    def has_node() -> bool:
        return "nodeName" in api.call("GET", location(pod))["spec"]

    scheduler.wait(lambda: has_node() or (refusal(api, pod) or "").startswith(("0/", "running")))
    return has_node()


def _snapshot(api: Api, version: str) -> Obj:
    snapshot = api.snapshot(("Namespace", "PriorityClass", *OTHERS))
    for kind in VERSIONED:
        for item in api.call("GET", f"/apis/resource.k8s.io/{version}/{KINDS[kind][1]}")["items"]:
            item["metadata"].pop("managedFields", None)
            snapshot["items"].append({"apiVersion": f"resource.k8s.io/{version}", "kind": kind,
                                      **item})
    return snapshot


def _ask(cluster: Cluster, scene: Scene) -> Obj:
    api = cluster.api
    _clear(api)
    for obj in scene.fixed:
        api.create(obj)
    with cluster.scheduler() as scheduler:
        for number, made in enumerate(scene.pods[:-1]):
            pod = _submit(api, made)
            if _bound(api, scheduler, pod):
                api.set_status(pod, {"phase": "Running", "startTime": objects.timestamp(number)})
            else:
                api.call("DELETE", location(pod), {"gracePeriodSeconds": 0})
    probe = _submit(api, scene.pods[-1])
    row = {"case": scene.name, "family": scene.name.partition("-")[0],
           "probe": f"{NAMESPACE}/probe", "snapshot": _snapshot(api, scene.version),
           "nominated": None, "victims": []}
    with cluster.scheduler(vmodule=VMODULE) as scheduler:
        if not _bound(api, scheduler, probe):
            failed = (refusal(api, probe) or "").startswith("running")
            outcome = {"message": refusal(api, probe)} if failed else refused(api, scheduler, probe)
            return {**row, "feasible": [], **outcome}
        scheduler.wait(lambda: BOUND in scheduler.log.read_text())
        return {**row, "feasible": placed(scheduler.log.read_text())["feasible"], "message": None}


def record_claims(seed: int, count: int, out: Path) -> None:
    rows: list[Obj] = []
    try:
        with control_plane(False, GATES, APIS) as cluster, cluster.controllers(CONTROLLERS):
            cluster.api.create({"kind": "Namespace", "metadata": {
                "name": NAMESPACE, "labels": {"resource.kubernetes.io/admin-access": "true"}}})
            cluster.api.create({"kind": "PriorityClass", "metadata": {"name": "high"}, "value": 9})
            time.sleep(5)  # the controllers fill their caches
            for number in range(count):
                row = _ask(cluster, claimants.scene(seed, number))
                rows.append(row)
                print(row["case"], row["feasible"] or row["message"], file=sys.stderr)
    finally:  # an interrupted recording keeps the cases that it has
        subprocess.run(["zstd", "-19", "-qf", "-o", out], check=True,
                       input="".join(json.dumps(row) + "\n" for row in rows).encode())
