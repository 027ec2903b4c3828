"""Workloads of jobs that run for minutes, so that events come as often as backfill does."""

from random import Random

import workload
from capture import Json
from cluster import Cluster


def record(cluster: Cluster, rng: Random, index: int) -> Json:
    return workload.record(cluster, rng, index, scale=1)
