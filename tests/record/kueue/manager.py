"""Kueue's manager on a throwaway control plane, and a way to pause its scheduler."""

import base64
import json
import os
import ssl
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from api import KINDS, LOOPBACK, Obj
from cluster import Cluster, Daemon, binary, daemon, free_ports

GROUP = "kueue.x-k8s.io"
PLURALS = {"Topology": "topologies", "ResourceFlavor": "resourceflavors", "Cohort": "cohorts",
           "AdmissionCheck": "admissionchecks", "ClusterQueue": "clusterqueues",
           "LocalQueue": "localqueues", "Workload": "workloads"}
KINDS.update({kind: (f"{GROUP}/v1beta2", plural) for kind, plural in PLURALS.items()})
KINDS["Secret"] = ("v1", "secrets")
KINDS["CustomResourceDefinition"] = ("apiextensions.k8s.io/v1", "customresourcedefinitions")
KINDS["ValidatingWebhookConfiguration"] = ("admissionregistration.k8s.io/v1",
                                           "validatingwebhookconfigurations")


def install(cluster: Cluster, crds: Path, webhook_port: int) -> None:
    """Kueue insists on a conversion webhook and a secret, which nothing here uses."""
    kubectl = [binary("kubectl"), f"--kubeconfig={cluster.kubeconfig}",
               f"--cache-dir={cluster.scratch / 'cache'}"]
    subprocess.run([*kubectl, "create", "--validate=false", "-f", str(crds)], check=True,
                   stdout=subprocess.DEVNULL)
    conversion = {"strategy": "Webhook", "webhook": {
        "conversionReviewVersions": ["v1"],
        "clientConfig": {"url": f"https://{LOOPBACK}:{webhook_port}/convert"}}}
    for plural in ("localqueues", "clusterqueues", "workloads", "cohorts", "multikueueclusters"):
        path = f"/apis/apiextensions.k8s.io/v1/customresourcedefinitions/{plural}.{GROUP}"
        cluster.api.call("PATCH", path, {"spec": {"conversion": conversion}})
    subprocess.run([*kubectl, "wait", "--for=condition=Established", "crd", "--all"], check=True,
                   stdout=subprocess.DEVNULL)
    cluster.api.create({"kind": "Secret", "metadata": {"name": "kueue-webhook-server-cert",
                                                       "namespace": "default"}})


@contextmanager
def manager(cluster: Cluster, program: Path, webhook_port: int, settings: Obj) -> Iterator[Daemon]:
    scratch = cluster.scratch
    (scratch / "tls.crt").symlink_to("cert.pem")
    (scratch / "tls.key").symlink_to("key.pem")
    (scratch / "kueue.json").write_text(json.dumps(settings | {
        "namespace": "default", "leaderElection": {"leaderElect": False},
        "health": {"healthProbeBindAddress": f"{LOOPBACK}:{free_ports(1)[0]}"},
        "metrics": {"bindAddress": "0"},
        "webhook": {"host": LOOPBACK, "port": webhook_port, "certDir": str(scratch)},
        "clientConnection": {"qps": 5000, "burst": 5000},
        "integrations": {"frameworks": ["batch/job"]}}))
    (scratch / "kueue").symlink_to(program.resolve())
    flags = ["--config=kueue.json", f"--kubeconfig={cluster.kubeconfig}",
             "--feature-gates=VisibilityOnDemand=false,MultiKueue=false,LocalQueueMetrics=false"]
    os.environ["GOGC"] = "400"
    with daemon(scratch, str(scratch / "kueue"), flags) as running:
        yield running


@contextmanager
def paused(cluster: Cluster, kueue: Daemon) -> Iterator[None]:
    """The scheduler waits for the API server whenever it refuses a Workload. So it stands still
    while a webhook dwells on such a write, and then finds all that was made meanwhile."""
    reached, released, late = threading.Event(), threading.Event(), threading.Event()

    class Webhook(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            request = review.pop("request")
            if "unavailable" in json.dumps(request["object"].get("status")):
                reached.set()
                if not released.wait(29):
                    late.set()
            body = json.dumps(review | {"response": {"uid": request["uid"], "allowed": True}})
            self.send_response(200)
            self.end_headers()
            self.wfile.write(body.encode())

        def log_message(self, format: str, *args: object) -> None:
            pass

    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(cluster.api.cert, cluster.scratch / "key.pem")
    with ThreadingHTTPServer((LOOPBACK, 0), Webhook) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for each in bait(server.server_port, cluster.api.cert):
            cluster.api.create(each)
            if each["kind"] == "ValidatingWebhookConfiguration":
                reached.wait(1)  # for the API server to learn of it
        try:
            kueue.wait(reached.is_set)
            yield
        finally:
            released.set()
            server.shutdown()
    if late.is_set():
        raise RuntimeError("the pause outlasted the webhook's time limit; record fewer at once")


def bait(port: int, cert: Path) -> list[Obj]:
    """The webhook, and a Workload that asks for what its queue lacks."""
    meta = {"name": "bait", "namespace": "default"}
    template = {"spec": {"containers": [
        {"name": "c", "image": "c", "resources": {"requests": {"cpu": "1"}}}]}}
    return [
        {"kind": "ValidatingWebhookConfiguration", "metadata": {"name": "bait"}, "webhooks": [{
            "name": "pause.example.com", "admissionReviewVersions": ["v1"], "sideEffects": "None",
            "timeoutSeconds": 30, "failurePolicy": "Ignore",
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": "default"}},
            "rules": [{"apiGroups": [GROUP], "apiVersions": ["v1beta2"], "operations": ["UPDATE"],
                       "resources": ["workloads/status"]}],
            "clientConfig": {"url": f"https://{LOOPBACK}:{port}/",
                             "caBundle": base64.b64encode(cert.read_bytes()).decode()}}]},
        {"kind": "ClusterQueue", "metadata": {"name": "bait"}, "spec": {"namespaceSelector": {}}},
        {"kind": "LocalQueue", "metadata": meta, "spec": {"clusterQueue": "bait"}},
        {"kind": "Workload", "metadata": meta,
         "spec": {"queueName": "bait", "podSets": [{"count": 1, "template": template}]}}]
