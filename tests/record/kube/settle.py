"""Act as the kubelets, and tell when nothing more will happen.

Silence proves nothing: the control plane may be starved of CPU, or backing off. So a quiet
cluster is stuck only once every controller and the scheduler are seen to have tried again.
"""

import time
import uuid
from collections.abc import Callable
from contextlib import ExitStack, suppress

import objects
from api import Api, ApiError, Obj, location
from cluster import Cluster, Daemon
from record import UNFIT

QUIET = 0.6  # seconds without a change, after which everything is made to try again
ROUNDS = 2  # how many such rounds in a row must change nothing
JOB_BATCH = 1.1  # the Job controller gathers events for a second
CANARIES = "canaries"  # a namespace
CONTROLLED = ("ResourceQuota", "PodDisruptionBudget", "Deployment", "ReplicaSet", "StatefulSet",
              "DaemonSet", "Job")
Step = Callable[[list[Obj]], bool]


def owner_kind(pod: Obj) -> str | None:
    return next((owner["kind"] for owner in pod["metadata"].get("ownerReferences", [])), None)


def set_ready(api: Api, pod: Obj, ready: bool) -> None:
    now = time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 5))
    api.set_status(pod, {"phase": "Running", "startTime": now, "conditions": [
        {"type": "PodScheduled", "status": "True"},
        {"type": "Ready", "status": str(ready), "lastTransitionTime": now}]})


def skip_job_backoff(api: Api, pod: Obj) -> None:
    """A Job replaces a pod 10 s or more after its containers ended, so say that was long ago."""
    if owner_kind(pod) == "Job":
        ended = {"terminated": {"exitCode": 143, "finishedAt": objects.timestamp(0)}}
        api.set_status(pod, {"containerStatuses": [{"name": "main", "state": ended}]})


def _pod_states(pods: list[Obj]) -> list[tuple]:
    return [(p["metadata"]["uid"], "deletionTimestamp" in p["metadata"], p["status"]["phase"],
             p["spec"].get("nodeName"), p["status"].get("nominatedNodeName")) for p in pods]


def _canary(kind: str) -> Obj:
    """An object that makes no pod, but gets a status when its controller comes to it."""
    labels = {"app": kind.lower()}
    pod = {"containers": [objects.container("main", {})], "nodeSelector": {"no": "node"}}
    spec: Obj = {"selector": {"matchLabels": labels}}
    if kind == "ResourceQuota":
        spec = {"hard": {"pods": "1"}}
    elif kind == "Job":
        spec = {"suspend": True, "template": {"spec": {**pod, "restartPolicy": "Never"}}}
    elif kind != "PodDisruptionBudget":
        spec["template"] = {"metadata": {"labels": labels}, "spec": pod}
        spec |= {"Deployment": {"replicas": 0, "paused": True}, "DaemonSet": {}}.get(
            kind, {"replicas": 0})
    meta = {"name": f"c{uuid.uuid4().hex[:8]}", "namespace": CANARIES}
    return {"kind": kind, "metadata": meta, "spec": spec}


def has_status(api: Api, obj: Obj) -> bool:
    status = api.call("GET", location(obj)).get("status", {})
    return bool({"used", "observedGeneration", "conditions"} & status.keys())


class Stage:
    """A cluster with kubelets, whose scheduler can be stopped and started."""

    def __init__(self, cluster: Cluster, manager: Daemon) -> None:
        self.cluster, self.api, self.manager = cluster, cluster.api, manager
        self.scheduler = None
        self.changing = False  # the snapshot has been taken
        self._running = ExitStack()

    def start_scheduler(self) -> None:
        self.stop_scheduler()
        self.scheduler = self._running.enter_context(
            self.cluster.scheduler(vmodule="schedule_one=2"))
        self.scheduler.wait(lambda: "Starting Kubernetes Sched" in self.scheduler.log.read_text())

    def stop_scheduler(self) -> None:
        self._running.close()
        self.scheduler = None

    close = stop_scheduler

    def _kubelet(self, pod: Obj) -> None:
        with suppress(ApiError):  # the pod may have gone since it was listed
            if "deletionTimestamp" in pod["metadata"]:
                if owner_kind(pod) == "Job" and pod["status"]["phase"] != "Failed":
                    self.api.set_status(pod, {"phase": "Failed"})
                self.api.call("DELETE", location(pod), {
                    "gracePeriodSeconds": 0, "preconditions": {"uid": pod["metadata"]["uid"]}})
            elif "nodeName" in pod["spec"] and pod["status"]["phase"] == "Pending":
                if self.changing:
                    skip_job_backoff(self.api, pod)
                set_ready(self.api, pod, True)

    def _retry_scheduler(self, pods: list[Obj]) -> None:
        """A new scheduler has no backoff and no stale cache. Wait until it has refused each pod."""
        waiting = [p["metadata"]["name"] for p in pods if "nodeName" not in p["spec"]]
        if not waiting or not self.scheduler:
            return
        self.start_scheduler()

        def tried() -> bool:
            lines = [line for line in self.scheduler.log.read_text().splitlines() if UNFIT in line]
            return (all(any(f'/{name}"' in line for line in lines) for name in waiting)
                    or _pod_states(self.api.items("Pod")) != _pod_states(pods))

        self.scheduler.wait(tried, step=0.1)

    def _retry_controllers(self, live: list[Obj]) -> None:
        """An update queues an object at once, whatever its backoff. A canary queues behind it."""
        for obj in live:
            with suppress(ApiError):
                self.api.call("PATCH", location(obj),
                              {"metadata": {"labels": {"retry": uuid.uuid4().hex}}})
                if obj["status"].get("disruptedPods"):  # these lapse after two minutes
                    self.api.set_status(obj, {"disruptedPods": None})
        kinds = [kind for kind in CONTROLLED if any(obj["kind"] == kind for obj in live)]
        if "Job" in kinds:
            time.sleep(JOB_BATCH)
        canaries = [_canary(kind) for kind in kinds]
        for canary in canaries:
            self.api.create(canary)
        for canary in canaries:
            self.manager.wait(lambda c=canary: has_status(self.api, c), step=0.05)
        for kind in (*kinds, "ControllerRevision"):
            self.api.purge(kind, CANARIES)

    def _controlled(self) -> list[Obj]:
        return [obj for kind in CONTROLLED for obj in self.api.items(kind)
                if obj["metadata"]["namespace"] != CANARIES]

    def _retry(self, pods: list[Obj], scheduler_too: bool) -> bool:
        """Make everything try again, and say whether every status stayed as it was."""
        before = self._controlled()
        if scheduler_too:
            self._retry_scheduler(pods)
        self._retry_controllers(before)
        return [obj["status"] for obj in before] == [obj["status"] for obj in self._controlled()]

    def settle(self, step: Step, patient: bool = True) -> bool:
        """Run until `step` returns true, or until nothing more will happen."""
        last, since, rounds = None, time.monotonic(), 0
        while True:
            pods = self.api.items("Pod")
            if _pod_states(pods) != last:
                last, since, rounds = _pod_states(pods), time.monotonic(), 0
            elif rounds > ROUNDS:
                return False
            if step(pods):
                return True
            for pod in pods:
                self._kubelet(pod)
            if rounds == ROUNDS:  # `step` has had its try too; one more look at the pods
                rounds += 1
            elif time.monotonic() - since > QUIET:
                if not patient:
                    return False
                rounds = rounds + 1 if self._retry(pods, rounds == ROUNDS - 1) else 0
                since = time.monotonic() - QUIET / 2
            time.sleep(0.06)
