"""The choice of nodes: trees, blocks or neither, on a cluster that is used in patches."""

import contextlib
import time
from dataclasses import dataclass, field
from pathlib import Path
from random import Random

import capture
from backfill import ACCOUNTS, Durations
from capture import Json
from cluster import PAUSED, Cluster, SlurmError, node_line, wait_for

KINDS = ["tree", "block", "tree", "flat", "block", "several"]
HARDWARE = "Sockets=2 CoresPerSocket=32 RealMemory=512000 Gres=gpu:8"


@dataclass
class Topology:
    """Each unit is a switch or a block: its name, "nodes" or "children", and their list."""

    plugin: str
    units: list[tuple[str, str, str]] = field(default_factory=list)
    sizes: list[int] = field(default_factory=list)

    def conf(self) -> str:
        unit = "SwitchName" if self.plugin == "tree" else "BlockName"
        lines = [f"{unit}={name} {'Nodes' if key == 'nodes' else 'Switches'}={members}"
                 for name, key, members in self.units]
        lines += [f"BlockSizes={','.join(map(str, self.sizes))}"] * bool(self.sizes)
        return "\n".join(lines) + "\n"

    def yaml(self, name: str, is_default: bool) -> str:
        lines = [f"- topology: {name}", f"  cluster_default: {str(is_default).lower()}"]
        if self.plugin == "flat":
            return "\n".join([*lines, "  flat: true\n"])
        unit, units = ("switch", "switches") if self.plugin == "tree" else ("block", "blocks")
        lines += [f"  {self.plugin}:"] + ["    block_sizes:"] * bool(self.sizes)
        lines += [f"      - {size}" for size in self.sizes] + [f"    {units}:"]
        lines += [f"      - {unit}: {name}\n        {key}: {members}"
                  for name, key, members in self.units]
        return "\n".join(lines) + "\n"


def hosts(numbers: list[int]) -> str:
    return f"gpu[{','.join(f'{n:02}' for n in sorted(numbers))}]"


def cut(rng: Random, size: int, widths: list[int]) -> list[list[int]]:
    """The nodes in groups, which are sometimes not in the order of their names."""
    numbers, groups = list(range(1, size + 1)), []
    if rng.random() < 0.2:
        rng.shuffle(numbers)
    while numbers:
        width = rng.choice(widths)
        groups.append(numbers[:width])
        del numbers[:width]
    return rng.sample(groups, len(groups)) if rng.random() < 0.3 else groups


def tree(rng: Random, size: int) -> Topology:
    groups = cut(rng, size, rng.choice([[4], [3], [2, 3, 4, 5, 6], [2, 4]]))
    units = [(f"s{n}", "nodes", hosts(group)) for n, group in enumerate(groups)]
    names = [name for name, _, _ in units]
    shape = rng.choice(["two", "two", "three", "three", "three", "disjoint", "spines"])
    if shape in ("three", "disjoint"):
        width = rng.choice([2, 2, 3])
        middle = [(f"m{n // width}", "children", ",".join(names[n:n + width]))
                  for n in range(0, len(names), width)]
        units, names = units + middle, [name for name, _, _ in middle]
    tops = {"disjoint": [], "spines": ["spine0", "spine1"]}.get(shape, ["top"])
    units += [(top, "children", ",".join(names)) for top in tops]
    return Topology("tree", units[::-1] if rng.random() < 0.3 else units)


def block(rng: Random, size: int) -> Topology:
    base = rng.choice([2, 3, 4, 4])
    groups = cut(rng, size, rng.choice([[base], [base], [base, base + 1]]))
    if any(len(group) < base for group in groups):
        short = [n for group in groups if len(group) < base for n in group]
        groups = [group for group in groups if len(group) >= base]
        groups[-1] += short
    factors = rng.choice([[], [1], [1, 2], [1, 2, 4], [1, 4], [1, 2, 8]])
    if len({len(group) for group in groups}) > 1:
        factors = factors or [1, 2]
    return Topology("block", [(f"b{n}", "nodes", hosts(group)) for n, group in enumerate(groups)],
                    [base * factor for factor in factors])


def shape(rng: Random, most: int, shares: bool) -> tuple[int, str]:
    """A job's nodes, or 0 if it does not say, and its options."""
    nodes, gpus = rng.choice([1, 1, 2, 2, 3, 4, rng.randint(2, most)]), rng.choice([1, 2, 4, 6])
    parts = ["gpus", "gpus", "cpus", "tasks", "one", "memory", "uneven"]
    form = rng.choice(["whole"] * 5 + ["range"] + parts * shares)
    return {
        "whole": (nodes, f"-N{nodes} --exclusive --gres=gpu:8"),
        "range": (0, f"-N{nodes}-{nodes + rng.randint(1, 3)} --exclusive --gres=gpu:8"),
        "gpus": (nodes, f"-N{nodes} --ntasks-per-node=1 -c{gpus * 8} --gres=gpu:{gpus}"),
        "cpus": (nodes, f"-N{nodes} --ntasks-per-node={gpus * 8}"),
        "tasks": (0, f"-n{rng.choice([2, 3, 5, 8, 12])} -c16"),
        "memory": (nodes, f"-N{nodes} --gpus-per-node={gpus} --mem={gpus * 60}G"),
        "uneven": (nodes, f"-N{nodes} -n{nodes * gpus} -c8"),
        "one": (0, f"-c{gpus * 8} --gres=gpu:{gpus}"),
    }[form]


def wishes(rng: Random, cluster: Cluster, topology: Topology, nodes: int) -> str:
    """What a job asks of the topology. Before 25.05 nothing prints a job's segment."""
    if topology.plugin == "tree" and rng.random() < 0.25:
        return f"--switches={rng.choice([1, 1, 2])}@{rng.choice([0, 600, 600])}"
    if topology.plugin == "block" and nodes > 1 and cluster.version > 2411 and rng.random() < 0.4:
        flag = rng.choice(["", "", "", "--spread-segments", "--consolidate-segments"])
        return f"--segment={rng.choice([n for n in range(1, 7) if nodes % n == 0])} {flag}"
    if topology.plugin == "block" and rng.random() < 0.15:
        return "--exclusive=topo"
    return "--contiguous" if topology.plugin != "block" and rng.random() < 0.05 else ""


def build(cluster: Cluster, rng: Random, kind: str, size: int) -> dict[str, Topology]:
    """Starts the cluster, and returns each partition's topology."""
    makers = {"tree": tree, "block": block, "flat": lambda *_: Topology("flat")}
    plugins = rng.sample(list(makers), 3) if kind == "several" else [kind]
    found = {name: makers[plugin](rng, size)
             for name, plugin in zip(["gpu", "two", "three"], plugins, strict=False)}
    settings, flags = {}, [""] * 8 + ["LLN=YES"] + ["ExclusiveTopo=YES"] * (kind == "block")
    if kind == "several" or (cluster.version > 2411 and rng.random() < 0.3):
        (cluster.dir / "topology.yaml").write_text("---\n" + "".join(
            topology.yaml(f"t-{name}", name == "gpu") for name, topology in found.items()))
    elif kind != "flat":
        (cluster.dir / "topology.conf").write_text(found["gpu"].conf())
        settings["TopologyPlugin"] = f"topology/{kind}"
    if kind == "tree" and rng.random() < 0.15:
        settings["TopologyParam"] = "TopoOptional"
    weights = rng.choice([[1], [1], [1, 1, 5], [1, 5, 9]])
    layout = [node_line("gpu", n, n, f"{HARDWARE} Weight={rng.choice(weights)}")
              for n in range(1, size + 1)]
    layout += [f"PartitionName={name} Nodes=ALL MaxTime=7-0 State=UP {rng.choice(flags)} "
               + ("Default=YES" if name == "gpu" else f"Topology=t-{name}") for name in found]
    cluster.start(layout, ACCOUNTS, **settings)
    return found


def record(cluster: Cluster, rng: Random, index: int) -> Json:
    kind = KINDS[index % len(KINDS)]
    kind = "tree" if kind == "several" and cluster.version <= 2411 else kind
    size, shares, durations = rng.choice([12, 16, 16, 20]), rng.random() < 0.5, Durations(rng)
    topologies = build(cluster, rng, kind, size)
    elapsed = rng.randrange(20, 400, 5)

    def submit(most: int, minutes: int) -> None:
        partition = rng.choice(list(topologies))
        nodes, options = shape(rng, most, shares)
        wish = wishes(rng, cluster, topologies[partition], nodes)
        options = options.replace("--exclusive", "") if "exclusive" in wish else options
        with contextlib.suppress(SlurmError):  # no part of the topology is large enough
            cluster.submit(f"u{rng.randint(1, 4)}", f"-p {partition} {options} {wish} -t {minutes}")

    for node in rng.sample(range(1, size + 1), rng.randint(2, size // 3)):
        use = rng.choice(["--exclusive --gres=gpu:8"] + ["-c16 --gres=gpu:2", "-c24"] * shares)
        cluster.submit("u1", f"-w gpu{node:02} {use} -t {elapsed + rng.randrange(60, 900, 5)}")
    for _ in range(rng.randint(1, 3)):
        submit(3, elapsed + durations.draw(2, 14))
    time.sleep(4)
    cluster.set_scheduler(PAUSED)
    cluster.run("scancel -t PENDING")
    outputs = cluster.run("squeue -h -o /home/%u/slurm-%i.out").split()
    wait_for("jobs to start", lambda: all(Path(output).exists() for output in outputs))
    if rng.random() < 0.2:
        cluster.run(f"scontrol update NodeName=gpu{rng.randint(1, size):02} State=DRAIN Reason=bad")
    cluster.advance(elapsed * 60)
    for _ in range(rng.randint(6, 11)):
        submit(size * 2 // 3, durations.draw(*rng.choice([(1, 4), (1, 8), (4, 20)])))
    files = {path.name: path.read_text() for path in cluster.dir.glob("topology.*")}
    shown = {command: cluster.run(command, "u1") for command in ["scontrol show topoconf"]
             if "topology.yaml" in files}
    case = capture.decide(cluster, "bf_resolution=1,bf_window=20160,max_switch_wait=86400")
    return case | {"tags": [kind] + ["shared-node"] * shares, "files": files,
                   "inputs": case["inputs"] | shown}
