"""Run kubectl clsched on a real API server, as an administrator and as one who may read less."""

import shlex
import subprocess

import objects
import workloads
from cluster import control_plane
from remedies import environment
from workloads import NAMESPACE

GRANTS = """set -e
kubectl create clusterrole most --verb=list --resource=$(
    kubectl api-resources --verbs=list -o name | grep -v resourcequotas | paste -sd ,)
kubectl create clusterrolebinding most --clusterrole=most --user=ann --user=bob
kubectl create role quotas -n shop --verb=list --resource=resourcequotas
kubectl create rolebinding quotas -n shop --role=quotas --user=bob
"""
# The pod fits. Only ann cannot read the quotas of its namespace, and eve can read nothing.
STATUS = {"": 0, "--as ann": 3, "--as bob -n shop": 0, "--as eve": 3}


def try_plugin() -> None:
    with control_plane(watch_cache=True, authorization="RBAC") as cluster:
        cluster.api.create({"kind": "Namespace", "metadata": {"name": NAMESPACE}})
        cluster.api.create(objects.node("n0", {}, {"cpu": "4", "memory": "16Gi", "pods": "30"}))
        cluster.api.create(workloads.plain("Pod", "web", 500, 1))
        subprocess.run(["bash", "-c", GRANTS], env=environment(cluster), check=True)
        for options, status in STATUS.items():
            command = f"kubectl clsched {options} why --check"
            print("$", command, flush=True)
            ran = subprocess.run(shlex.split(command), env=environment(cluster), check=False)
            if ran.returncode != status:
                raise SystemExit(f"the status is {ran.returncode}, and should be {status}")
