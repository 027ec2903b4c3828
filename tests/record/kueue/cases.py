"""Random cases: a tree of queues, the Workloads that hold its quota, and those that wait."""

import random
from collections import Counter
from dataclasses import dataclass, field

from api import Obj
from objects import GPU, HOST, container, node, pod, timestamp

NAMESPACE, STRAY = "team", "stray"
LAYOUTS = ([["cpu"]], [["cpu"]], [["cpu", "memory"]], [["cpu", GPU]], [["cpu", "pods"]],
           [["cpu"], [GPU]], [["cpu", "memory"], [GPU]])
TAINT = {"key": "spot", "value": "yes", "effect": "NoSchedule"}


def amount(resource: str, units: int) -> str:
    return f"{units}Gi" if resource == "memory" and units else str(units)


@dataclass
class Case:
    """Every name starts with the case's own, so that many cases share a cluster."""

    name: str
    rng: random.Random
    objects: list[Obj] = field(default_factory=list)
    workloads: list[Obj] = field(default_factory=list)  # the oldest first
    groups: list[tuple[list[str], list[str]]] = field(default_factory=list)  # resources, flavors
    unused: Counter[tuple[str, str]] = field(default_factory=Counter)  # by flavor and resource
    levels: list[str] = field(default_factory=list)
    hosts: dict[str, list[Obj]] = field(default_factory=dict)  # by flavor with a topology
    free: Counter[str] = field(default_factory=Counter)  # CPUs by node

    def chance(self, odds: float) -> bool:
        return self.rng.random() < odds

    def add(self, kind: str, name: str, spec: Obj) -> Obj:
        made = {"kind": kind, "metadata": {"name": f"{self.name}-{name}"}, "spec": spec}
        self.objects.append(made)
        return made


def add_nodes(case: Case, flavor: str, labels: dict[str, str]) -> None:
    rng = case.rng
    case.hosts[flavor] = []
    for i in rng.sample(range(10), rng.randint(3, 8)):
        place = {"block": f"b{rng.randrange(2)}"}
        place["rack"] = f"{place['block']}r{rng.randrange(2)}"
        cpus, name = rng.choice([2, 4, 4, 6, 8]), f"{flavor}-n{i}"
        made = node(name, labels | place,
                    {"cpu": str(cpus), "memory": "64Gi", GPU: "8", "pods": rng.choice("499")})
        case.objects.append(made)
        if case.chance(0.06):
            made["spec"]["unschedulable"] = True
        elif case.chance(0.08):
            made["spec"]["taints"] = [TAINT]
        else:
            case.hosts[flavor].append(made)
        if case.chance(0.2):
            other = pod(NAMESPACE, f"{name}-pod", {}, [container("c", {"requests": {"cpu": "1"}})])
            other["spec"]["nodeName"] = name
            case.objects.append(other)
            cpus -= 1
        case.free[name] = cpus


def add_flavors(case: Case, topology: bool) -> None:
    rng = case.rng
    if topology:
        case.levels = rng.choice([["block", "rack", HOST]] * 3
                                 + [["rack", HOST], ["block", "rack"]])
        case.add("Topology", "t", {"levels": [{"nodeLabel": key} for key in case.levels]})
    for group, resources in enumerate(rng.choice(LAYOUTS[:4] if topology else LAYOUTS)):
        names = []
        for i in range(rng.choice([1, 1, 2] if topology or group else [1, 2, 2, 3])):
            key = ("pool", "card")[group]
            spec: Obj = {"nodeLabels": {key: f"{case.name}-{i}"}}
            if case.chance(0.12):
                spec["nodeTaints"] = [TAINT]
            if case.chance(0.12):
                spec["tolerations"] = [TAINT]
            names.append(case.add("ResourceFlavor", f"{key}{i}", spec)["metadata"]["name"])
            if topology and (not i or case.chance(0.6)):
                spec["topologyName"] = f"{case.name}-t"
                add_nodes(case, names[-1], spec["nodeLabels"])
        case.groups.append((resources, names))


def quotas(case: Case, has_parent: bool, most: int) -> list[Obj]:
    rng, groups = case.rng, []
    for resources, flavors in case.groups:
        if groups and case.chance(0.1):
            continue
        chosen = rng.sample(flavors, len(flavors) - (len(flavors) > 1 and case.chance(0.2)))
        groups.append({"coveredResources": resources, "flavors": [
            {"name": flavor, "resources": [quota(case, flavor, each, has_parent, most)
                                           for each in resources]} for flavor in chosen]})
    return groups


def quota(case: Case, flavor: str, resource: str, has_parent: bool, most: int) -> Obj:
    units = 0 if case.chance(0.08) else case.rng.randint(1, most)
    made = {"name": resource, "nominalQuota": amount(resource, units)}
    case.unused[flavor, resource] += units
    if has_parent and case.chance(0.2):
        made["borrowingLimit"] = amount(resource, case.rng.randint(0, 6))
    if has_parent and case.chance(0.2):
        made["lendingLimit"] = amount(resource, case.rng.randint(0, units))
    return made


def weight(case: Case) -> Obj:
    return {"weight": case.rng.choice(["1", "1", "1", "2", "3", "500m", "1300m", "0"])}


def add_cohorts(case: Case) -> list[str | None]:
    """The parents that queues may have."""
    tree: dict[str, str | None] = case.rng.choice([
        {"top": None}, {"top": None}, {"top": None, "left": "top"},
        {"top": None, "left": "top", "right": "top"},
        {"top": None, "left": "top", "right": "top", "low": "left"}])
    for name, parent in tree.items():
        if not parent and case.chance(0.5):
            continue  # only its children name it
        spec: Obj = {"fairSharing": weight(case)}
        if parent:
            spec["parentName"] = f"{case.name}-{parent}"
        if case.chance(0.35):
            spec["resourceGroups"] = quotas(case, bool(parent), 4)
        case.add("Cohort", name, spec)
    return [f"{case.name}-{name}" for name in tree] if case.chance(0.93) else [None]


def policies(case: Case) -> Obj:
    choice = case.rng.choice
    preemption: Obj = {
        "withinClusterQueue": choice(["Never", "LowerPriority", "LowerPriority",
                                      "LowerOrNewerEqualPriority"]),
        "reclaimWithinCohort": choice(["Never", "LowerPriority", "Any", "Any"])}
    if preemption["reclaimWithinCohort"] != "Never" and case.chance(0.4):
        preemption["borrowWithinCohort"] = {"policy": "LowerPriority"} | choice(
            [{}, {"maxPriorityThreshold": 10}])
    fungibility = {"whenCanBorrow": choice(["MayStopSearch", "TryNextFlavor"]),
                   "whenCanPreempt": choice(["MayStopSearch", "TryNextFlavor", "TryNextFlavor"])}
    if "MayStopSearch" not in fungibility.values() and case.chance(0.7):
        fungibility["preference"] = choice(["BorrowingOverPreemption", "PreemptionOverBorrowing"])
    return {"preemption": preemption, "flavorFungibility": fungibility,
            "queueingStrategy": choice(["StrictFIFO"] + ["BestEffortFIFO"] * 3),
            "fairSharing": weight(case)}


def add_check(case: Case, name: str, spec: Obj) -> None:
    check = case.add("AdmissionCheck", f"{name}-check", {"controllerName": "example.com/check"})
    check["status"] = {"conditions": [condition("Active", 0, case.chance(0.85))]}
    rule = {"name": check["metadata"]["name"]}
    if case.chance(0.5):
        rule["onFlavors"] = [spec["resourceGroups"][0]["flavors"][0]["name"]]
    spec["admissionChecksStrategy"] = {"admissionChecks": [rule]}


def add_queues(case: Case) -> list[Obj]:
    parents, queues = add_cohorts(case), []
    for name in "abcd"[:case.rng.choice([1, 2, 2, 2] if case.levels else [2, 3, 3, 4])]:
        parent = case.rng.choice(parents)
        spec = policies(case) | {
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": NAMESPACE}},
            "resourceGroups": quotas(case, bool(parent), 24 if case.levels else 8)}
        if parent:
            spec["cohortName"] = parent
        if case.chance(0.05):
            add_check(case, name, spec)
        queues.append(case.add("ClusterQueue", name, spec))
    return queues


def condition(kind: str, second: int, holds: bool = True) -> Obj:
    return {"type": kind, "status": str(holds), "reason": kind, "message": "",
            "lastTransitionTime": timestamp(second)}


def pod_set(case: Case, name: str, most: int) -> Obj:
    rng = case.rng
    requests = {each: amount(each, rng.choice([1, 1, 2])) for resources, _ in case.groups
                for each in resources if each == "cpu" or (each != "pods" and case.chance(0.6))}
    spec: Obj = {"containers": [container("c", {"requests": requests})], "restartPolicy": "Never"}
    return {"name": name, "count": rng.randint(1, most), "template": {"spec": spec}}


def requests_of(each: Obj) -> dict[str, int]:
    requests = each["template"]["spec"]["containers"][0]["resources"]["requests"]
    return {key: int(value.removesuffix("Gi")) for key, value in requests.items()}


def topology_request(case: Case, each: Obj) -> Obj:
    rng, levels = case.rng, case.levels
    level = rng.randrange(len(levels))
    request: Obj = rng.choice([{"required": levels[level]}, {"preferred": levels[level]},
                               {"required": levels[0]}, {"unconstrained": True}, {}])
    if "unconstrained" not in request and case.chance(0.3):
        each["count"] = rng.choice([4, 4, 8])
        if level + 1 < len(levels) and case.chance(0.4):
            request["podsetSliceRequiredTopologyConstraints"] = [
                {"topology": levels[level], "size": 4}, {"topology": levels[-1], "size": 2}]
        else:
            request |= {"podSetSliceRequiredTopology": rng.choice(levels[level:]),
                        "podSetSliceSize": 2}
    return request


def waiting_sets(case: Case) -> list[Obj]:
    rng = case.rng
    sets = [pod_set(case, name, 6 if case.levels else 4)
            for name in (["first", "second"] if case.chance(0.25) else ["main"])]
    for each in sets:
        spec = each["template"]["spec"]
        if case.chance(0.12):
            spec["nodeSelector"] = {"pool": f"{case.name}-{rng.randrange(2)}"}
        if case.chance(0.4):
            spec["tolerations"] = [TAINT]
        if case.chance(0.02):
            spec["containers"][0]["resources"]["requests"]["ephemeral-storage"] = "1"
        if case.levels and (request := topology_request(case, each)):
            each["topologyRequest"] = request
    if case.levels and len(sets) == 2 and case.chance(0.6):
        sets[0]["count"] = 1
        request = {rng.choice(["required", "preferred"]): rng.choice(case.levels)}
        for each in sets:
            each["topologyRequest"] = request | {"podSetGroupName": "together"}
    elif case.chance(0.2) and "slice" not in str(sets[-1]).lower():
        sets[-1]["minCount"] = rng.randint(1, sets[-1]["count"])
        sets[-1]["count"] += rng.randint(1, 4)
    return sets


def topology_assignment(case: Case, flavor: str, each: Obj) -> Obj | None:
    levels = case.levels[-1:] if case.levels[-1] == HOST else case.levels
    cpus, counts = requests_of(each)["cpu"], Counter[tuple[str, ...]]()
    for _ in range(each["count"]):
        roomy = [host["metadata"] for host in case.hosts[flavor]
                 if case.free[host["metadata"]["name"]] >= cpus]
        if not roomy:
            return None
        host = case.rng.choice(roomy)
        case.free[host["name"]] -= cpus
        counts[tuple(host["labels"][key] for key in levels)] += 1
    return {"levels": levels, "slices": [{
        "domainCount": len(counts), "podCounts": {"individual": list(counts.values())},
        "valuesPerLevel": [{"individual": {"roots": list(values)}}
                           for values in zip(*counts, strict=True)]}]}


def assign(case: Case, queue: Obj, each: Obj) -> Obj | None:
    """An assignment that the tree has room for, though it may break a queue's own limits."""
    usage = {key: units * each["count"] for key, units in (requests_of(each) | {"pods": 1}).items()}
    flavors = {}
    for group in queue["spec"]["resourceGroups"]:
        flavor = case.rng.choice(group["flavors"])["name"]
        flavors |= {key: flavor for key in group["coveredResources"] if key in usage}
    if not flavors.keys() >= usage.keys() - {"pods"} or any(
            usage[key] > case.unused[flavor, key] for key, flavor in flavors.items()):
        return None
    made = {"name": each["name"], "count": each["count"], "flavors": flavors,
            "resourceUsage": {key: amount(key, usage[key]) for key in flavors}}
    if flavors["cpu"] in case.hosts:
        each["topologyRequest"] = {"unconstrained": True}
        made["topologyAssignment"] = topology_assignment(case, flavors["cpu"], each)
    case.unused.subtract({(flavor, key): usage[key] for key, flavor in flavors.items()})
    return made if made.get("topologyAssignment", True) else None


def add_workload(case: Case, queue: Obj, name: str, sets: list[Obj]) -> Obj:
    made = {"kind": "Workload",
            "metadata": {"name": f"{case.name}-{name}", "namespace": NAMESPACE},
            "spec": {"queueName": queue["metadata"]["name"], "podSets": sets,
                     "priority": case.rng.choice([0, 0, 10, 10, 20, 30])}}
    case.workloads.append(made)
    return made


def add_admitted(case: Case, queues: list[Obj]) -> None:
    greedy = queues + case.rng.choices(queues, k=1) * 3
    most = case.rng.randint(2, 5 if case.levels else 8)
    for second in case.rng.sample(range(100), 20):
        queue = case.rng.choice(greedy)
        sets = [pod_set(case, name, 3)
                for name in (["first", "second"] if case.chance(0.12) else ["main"])]
        assignments = [assign(case, queue, each) for each in sets]
        if not all(assignments) or len(case.workloads) == most:
            continue
        checks = queue["spec"].get("admissionChecksStrategy", {}).get("admissionChecks", [])
        add_workload(case, queue, f"old{second}", sets)["status"] = {
            "admission": {"clusterQueue": queue["metadata"]["name"],
                          "podSetAssignments": assignments},
            "conditions": [condition(kind, second)
                           for kind in ("QuotaReserved", "Admitted", "PodsReady")],
            "admissionChecks": [{"name": check["name"], "state": "Ready", "message": "",
                                 "lastTransitionTime": timestamp(second)} for check in checks]}


def generate(seed: int, index: int) -> Case:
    case = Case(f"c{index:03}", random.Random(f"{seed}/{index}"))
    add_flavors(case, topology=index % 4 == 3)
    queues = add_queues(case)
    add_admitted(case, queues)
    for i in range(case.rng.randint(2, 5)):
        made = add_workload(case, case.rng.choice(queues), f"new{i}", waiting_sets(case))
        made["spec"]["priority"] += case.rng.choice([0, 0, 10])
        if case.chance(0.03):
            made["metadata"]["namespace"] = STRAY
    case.rng.shuffle(case.workloads)
    return case
