"""Job arrays, most of them throttled, some with tasks that already run."""

from random import Random

import mixed
from backfill import Durations
from capture import Json
from cluster import Cluster, wait_for


def record(cluster: Cluster, rng: Random, index: int) -> Json:
    durations = Durations(rng)
    mixed.start(cluster, rng)
    if index % 2:
        most = rng.randint(1, 3)
        cluster.submit("u1", f"-p gpu -N1 -c8 --gres=gpu:1 -t 1500 --array=0-5%{most}")
        wait_for("tasks", lambda: len(cluster.run("squeue -h -t RUNNING -o %i").split()) == most)
    mixed.fill(cluster, rng, durations)
    for _ in range(rng.randint(5, 8)):
        array = f"--array=1-{rng.choice([3, 6, 12, 30])}{rng.choice(['', '%1', '%2', '%4'])}"
        cluster.submit(mixed.user(rng), f"{mixed.request(rng)} {mixed.timing(rng, durations)} "
                                        + array * (rng.random() < 0.5))
    return mixed.decide(cluster, rng)
