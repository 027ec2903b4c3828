"""Heterogeneous jobs among plain ones."""

from random import Random

import mixed
from backfill import Durations
from capture import Json
from cluster import Cluster


def record(cluster: Cluster, rng: Random, index: int) -> Json:
    durations = Durations(rng)
    mixed.start(cluster, rng)
    mixed.fill(cluster, rng, durations)
    for _ in range(rng.randint(5, 8)):
        timing, parts = mixed.timing(rng, durations), [mixed.request(rng)]
        if rng.random() < 0.35:
            parts = [f"-p cpu {mixed.on_cpus(rng)}", f"-p gpu {mixed.on_gpus(rng)}"]
            parts += ["-p gpu -N1 --exclusive --gres=gpu:8"] * (rng.random() < 0.3)
            rng.shuffle(parts)
        options = " : ".join(f"{part} {timing}" for part in parts)
        # sbatch takes only one way of asking for GPUs, in all the components.
        cluster.submit(mixed.user(rng), options.replace("--gpus-per-node=", "--gres=gpu:"))
    return mixed.decide(cluster, rng)
