"""The CPU time of the real kube-scheduler, with its own etcd and API server on 127.0.0.1."""

import http.client
import json
import os
import secrets
import socket
import ssl
import subprocess
import tempfile
import time
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from measure import BenchError, Obj, require

LOOPBACK = "127.0.0.1"
PATIENCE = 300  # seconds
COLLECTIONS = {"Node": "/api/v1/nodes", "Pod": "/api/v1/namespaces/default/pods"}


class Api:
    """One connection to the throwaway API server."""

    def __init__(self, port: int, folder: Path) -> None:
        self.port, self.token = port, secrets.token_hex(16)
        context = ssl.create_default_context(cafile=folder / "cert.pem")
        self._link = http.client.HTTPSConnection(LOOPBACK, port, context=context, timeout=PATIENCE)

    def open(self, path: str, body: Obj | None = None) -> http.client.HTTPResponse:
        headers = {"Authorization": f"Bearer {self.token}", "Content-Type": "application/json"}
        payload = json.dumps(body) if body else None
        self._link.request("POST" if body else "GET", path, payload, headers)
        response = self._link.getresponse()
        if response.status >= 300:
            raise BenchError(f"{path}: {response.status} {response.read().decode()}")
        return response

    def is_ready(self) -> bool:
        try:
            self.open("/readyz").read()
            self.open("/api/v1/namespaces/default").read()
        except (OSError, BenchError):
            self._link.close()
            return False
        return True


@contextmanager
def _daemon(folder: Path, name: str, flags: list[str]) -> Iterator["subprocess.Popen[bytes]"]:
    program = Path(os.environ["KUBE_BIN"]).resolve() / name
    with (folder / f"{name}.log").open("wb") as log:
        process = subprocess.Popen([program, *flags], stdout=log, stderr=log, cwd=folder)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def _free_ports(count: int) -> list[int]:
    with ExitStack() as stack:
        held = [stack.enter_context(socket.create_server((LOOPBACK, 0))) for _ in range(count)]
        ports = [listener.getsockname()[1] for listener in held]
    return ports


def _make_certificate(folder: Path) -> None:
    command = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=bench"
        f" -addext subjectAltName=IP:{LOOPBACK} -keyout key.pem -out cert.pem"
    )
    subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)


def _etcd_flags(client: str, peer: str) -> list[str]:
    return (
        f"--data-dir=etcd --listen-client-urls={client} --advertise-client-urls={client}"
        f" --listen-peer-urls={peer} --initial-advertise-peer-urls={peer}"
        f" --initial-cluster=default={peer}"
    ).split()


def _server_flags(port: int, etcd: str) -> list[str]:
    return (
        f"--bind-address={LOOPBACK} --advertise-address={LOOPBACK} --external-hostname={LOOPBACK}"
        f" --secure-port={port} --etcd-servers={etcd} --endpoint-reconciler-type=none"
        " --service-cluster-ip-range=192.0.2.0/24 --enable-priority-and-fairness=false"
        " --tls-cert-file=cert.pem --tls-private-key-file=key.pem"
        " --token-auth-file=tokens.csv --anonymous-auth=false"
        f" --service-account-issuer=https://{LOOPBACK}:{port}"
        " --service-account-key-file=cert.pem --service-account-signing-key-file=key.pem"
        " --disable-admission-plugins=ServiceAccount,TaintNodesByCondition"
    ).split()


@contextmanager
def _empty_cluster(folder: Path) -> Iterator[Api]:
    _make_certificate(folder)
    port, *etcd_ports = _free_ports(3)
    client, peer = (f"http://{LOOPBACK}:{each}" for each in etcd_ports)
    api = Api(port, folder)
    (folder / "tokens.csv").write_text(f"{api.token},bench,bench,system:masters\n")
    with (
        _daemon(folder, "etcd", _etcd_flags(client, peer)),
        _daemon(folder, "kube-apiserver", _server_flags(port, client)) as server,
    ):
        deadline = time.monotonic() + PATIENCE
        while not api.is_ready():
            log = (folder / "kube-apiserver.log").read_text()[-2000:]
            alive = server.poll() is None and time.monotonic() < deadline
            require(alive, f"kube-apiserver did not start:\n{log}")
            time.sleep(0.5)
        yield api


def _configure_scheduler(folder: Path, api: Api) -> list[str]:
    """All defaults but the rate of requests, which would leave the scheduler idle."""
    server = {"server": f"https://{LOOPBACK}:{api.port}", "certificate-authority": "cert.pem"}
    access = {
        "apiVersion": "v1",
        "kind": "Config",
        "current-context": "bench",
        "clusters": [{"name": "bench", "cluster": server}],
        "users": [{"name": "bench", "user": {"token": api.token}}],
        "contexts": [{"name": "bench", "context": {"cluster": "bench", "user": "bench"}}],
    }
    settings = {
        "apiVersion": "kubescheduler.config.k8s.io/v1",
        "kind": "KubeSchedulerConfiguration",
        "clientConnection": {"kubeconfig": "access.json", "qps": 5000, "burst": 5000},
        "leaderElection": {"leaderElect": False},
    }
    (folder / "access.json").write_text(json.dumps(access))
    (folder / "settings.json").write_text(json.dumps(settings))
    return ["--config=settings.json", f"--bind-address={LOOPBACK}", "--secure-port=0"]


def _cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def cpu_per_pod(objects: Iterable[Obj]) -> float:
    """Seconds, from the first binding to the last, so without start-up. Every pod must fit."""
    with tempfile.TemporaryDirectory() as name, _empty_cluster(Path(name)) as api:
        folder, pods, readings = Path(name), 0, []
        for item in objects:
            api.open(COLLECTIONS[item["kind"]], item).read()
            pods += item["kind"] == "Pod"
        bound = api.open("/api/v1/pods?watch=1&resourceVersion=0&fieldSelector=spec.nodeName!%3D")
        with _daemon(folder, "kube-scheduler", _configure_scheduler(folder, api)) as scheduler:
            for count in range(1, pods + 1):
                require(json.loads(bound.readline())["type"] == "ADDED", "the watch on pods broke")
                if count in (1, pods):
                    readings.append(_cpu_seconds(scheduler.pid))
    return (readings[-1] - readings[0]) / (pods - 1)
