"""Jobs that name several partitions, or several QoS."""

from random import Random

import mixed
from backfill import Durations
from capture import Json
from cluster import Cluster

LIMITS = ["MaxJobsPerUser=1", "GrpTRES=gres/gpu=8", "MaxTRESPerUser=cpu=64", "GrpJobs=2"]


def record(cluster: Cluster, rng: Random, index: int) -> Json:
    durations = Durations(rng)
    mixed.start(cluster, rng, [
        "add qos high Priority=100", "add qos mid Priority=50",
        "add account vision,nlp", "add user u1,u2 account=vision qos=normal,mid,high",
        "add user u3,u4 account=nlp qos=normal,mid,high"])
    cluster.run(f"sacctmgr -i modify qos high set {rng.choice(LIMITS)}")
    mixed.fill(cluster, rng, durations)
    for _ in range(rng.randint(7, 11)):
        request = rng.choice([
            mixed.request(rng), f"-p {rng.choice(['gpu,all', 'all,gpu'])} {mixed.on_gpus(rng)}",
            f"-p {rng.choice(['cpu,gpu', 'gpu,cpu', 'cpu,all'])} {mixed.on_cpus(rng)}"])
        qos = rng.choice(["normal", "mid", "high"]
                         + ["high,normal", "normal,high", "mid,high"] * (index % 2))
        cluster.submit(mixed.user(rng), f"{request} {mixed.timing(rng, durations)} --qos={qos}")
    return mixed.decide(cluster, rng)
