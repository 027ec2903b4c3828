"""Overlapping partitions of unlike nodes, and jobs that ask in many ways."""

from random import Random

import capture
from backfill import ACCOUNTS, Durations
from capture import Json
from cluster import PAUSED, Cluster, node_line


def start(cluster: Cluster, rng: Random, accounts: list[str] = ACCOUNTS, **settings: str) -> None:
    """Partitions cpu and gpu have a kind of node each, and all has both."""
    last = rng.randint(7, 10)

    def rank() -> str:
        return f"PriorityTier={rng.choice([1, 1, 1, 2])} PriorityJobFactor={rng.choice([1, 1, 2])}"

    cluster.start([
        node_line("cpu", 1, 4, "Sockets=2 CoresPerSocket=16 RealMemory=256000 Features=intel "
                               f"Weight={rng.choice([1, 1, 5])}"),
        node_line("gpu", 5, last, "Sockets=2 CoresPerSocket=32 RealMemory=512000 Gres=gpu:8 "
                                  "Features=amd"),
        f"PartitionName=cpu Nodes=cpu[01-04] MaxTime=7-0 {rank()} State=UP",
        f"PartitionName=gpu Nodes=gpu[05-{last:02}] Default=YES MaxTime=7-0 {rank()} State=UP",
        f"PartitionName=all Nodes=ALL MaxTime=7-0 {rank()} State=UP",
    ], accounts, f"NodeName=gpu[05-{last:02}] Name=gpu File={{dev}}[0-7]", **settings)


def user(rng: Random) -> str:
    return f"u{rng.randint(1, 4)}"


def on_cpus(rng: Random) -> str:
    return rng.choice([f"-N{rng.randint(1, 3)} --exclusive", f"-n{rng.choice([4, 16, 48])}",
                       f"-N1 -c{rng.choice([8, 16, 24])}", f"-N2 --ntasks-per-node={16}",
                       f"-N1 -c4 --mem={rng.choice([60, 150])}G"])


def on_gpus(rng: Random) -> str:
    gpus = rng.choice([1, 2, 4])
    return rng.choice([f"-N{rng.randint(1, 3)} --exclusive --gres=gpu:8"] * 2
                      + [f"-N1 -c{gpus * 8} --gres=gpu:{gpus}"] * 2
                      + [f"-N2 --ntasks-per-node={gpus} -c8 --gpus-per-node={gpus}"])


def request(rng: Random) -> str:
    return rng.choice([f"-p cpu {on_cpus(rng)}", f"-p gpu {on_gpus(rng)}", f"-p gpu {on_gpus(rng)}",
                       f"-p all {on_cpus(rng)} {rng.choice(['', '-C intel', '-C amd'])}"])


def fill(cluster: Cluster, rng: Random, durations: Durations) -> list[int]:
    """Starts some jobs, turns the schedulers off, and lets time pass."""
    elapsed = rng.randrange(20, 200, 5)
    running = [f"-p cpu -N{rng.randint(1, 2)} --exclusive", f"-p cpu -N1 -c{rng.choice([8, 24])}",
               f"-p gpu -N{rng.randint(1, 2)} --exclusive --gres=gpu:8",
               "-p gpu -N1 -c32 --gres=gpu:4"]
    ids = cluster.start_jobs([(user(rng), f"{options} -t {elapsed + durations.draw(1, 12)}")
                              for options in running if rng.random() < 0.85])
    cluster.set_scheduler(PAUSED)
    cluster.advance(elapsed * 60)
    return ids


def timing(rng: Random, durations: Durations) -> str:
    minutes = durations.draw(*rng.choice([(1, 4), (1, 8), (4, 20)]))
    return f"-t {minutes} --nice={rng.choice([0, 0, 100, 200])}"


def decide(cluster: Cluster, rng: Random) -> Json:
    return {"tags": [], **capture.decide(
        cluster, f"bf_resolution={rng.choice([1, 60])},bf_window={rng.choice([20160, 2880])}")}


def record(cluster: Cluster, rng: Random, index: int) -> Json:
    durations = Durations(rng)
    start(cluster, rng, Licenses="matlab:4")
    ids = fill(cluster, rng, durations)
    for _ in range(rng.randint(8, 12)):
        extra = rng.choice(["-L matlab:3", "--hold", "--begin=now+2hours", *[""] * 10,
                            *[f"-d afterok:{job}" for job in ids[-1:]]])
        ids.append(cluster.submit(user(rng), f"{request(rng)} {timing(rng, durations)} {extra}"))
    return decide(cluster, rng)
