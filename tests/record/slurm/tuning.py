"""The queue of mixed.py, under the SchedulerParameters that sites set."""

from random import Random

import capture
import mixed
from backfill import Durations
from capture import Json
from cluster import Cluster

PARAMETERS = ["bf_max_job_user=2", "bf_max_job_part=3", "bf_max_job_assoc=2", "bf_max_job_test=5",
              "bf_max_job_user_part=1", "bf_job_part_count_reserve=1", "bf_running_job_reserve",
              "bf_one_resv_per_job", "bf_node_space_size=6", "bf_window_linear=600",
              "bf_min_prio_reserve=9950", "bf_min_age_reserve=600", "partition_job_depth=2"]


def record(cluster: Cluster, rng: Random, index: int) -> Json:
    durations, tags = Durations(rng), [PARAMETERS[index % len(PARAMETERS)]]
    mixed.start(cluster, rng)
    mixed.fill(cluster, rng, durations)
    for _ in range(rng.randint(9, 12)):
        request = rng.choice([mixed.request(rng)] * 4 + [f"-p gpu,all {mixed.on_gpus(rng)}"])
        cluster.submit(mixed.user(rng), f"{request} {mixed.timing(rng, durations)}")
    return {"tags": tags,
            **capture.decide(cluster, f"{tags[0]},bf_window=20160,bf_resolution=300")}
