"""Small random clusters whose pods claim devices (DRA) or volumes. The last pod is the probe."""

import random
from collections.abc import Callable
from dataclasses import dataclass

import objects
from api import Obj
from objects import HOST, ZONE

NAMESPACE = "research"
GPU, NIC, LINK = "gpu.example.com", "nic.example.com", "link.example.com"
MODELS = {"small": ("24Gi", "8.6.0"), "large": ("80Gi", "8.0.0"), "huge": ("141Gi", "9.0.0-rc.1")}
OWN, MEMORY = f"device.attributes['{GPU}']", f"device.capacity['{GPU}'].memory"
SELECTORS = (
    f"{OWN}.model == 'large'", f"{OWN}.model in ['large', 'huge']", f"{OWN}.model.startsWith('h')",
    f"{OWN}.model.matches('^(small|huge)$')", f"{OWN}.index < 2 || {OWN}.model != 'small'",
    f"!{OWN}.display && {OWN}.index != 1", f"{OWN}.compute.isGreaterThan(semver('8.0.0'))",
    f"{MEMORY}.compareTo(quantity('40Gi')) >= 0", f"{MEMORY}.isLessThan(quantity('0.1Ti'))",
    f"has({OWN}.fabric) && {OWN}.fabric == 'east'", f"'fabric' in {OWN}",
    f"{OWN}.fabric == 'west' || !has({OWN}.fabric)", f"{OWN}.?fabric.orValue('east') == 'east'",
    f"cel.bind(g, {OWN}, g.index % 2 == 0 ? g.model.endsWith('e') : g.compute.minor() > 0)",
    f"['rg', 'ug'].exists(part, {OWN}['model'].contains(part))",
    f"{OWN}.model.upperAscii().matches(r'^\\w{{5}}$')", f"size({OWN}.model) * 2 - 1 > 7",
    f"{OWN}.compute.isLessThan(semver('9.0.0')) && {OWN}.compute != semver('8.6.0')",
    f"device.attributes['example.com'].numa == 1 && {OWN}.index != 'x'",
    f'{MEMORY} == quantity("81920Mi")  // a comment', f"{OWN}.fabric == 'east'")
# A profile's memory slots, and the slots where it may start, on a card of four.
PROFILES = {"1g": (1, (0, 1, 2, 3)), "2g": (2, (0, 2)), "3g": (3, (0,))}


@dataclass
class Scene:
    name: str
    version: str  # of resource.k8s.io, in the snapshot
    fixed: list[Obj]
    pods: list[list[Obj]]  # each pod comes after the claims that it needs


def _named(kind: str, name: str, namespaced: bool = False, **rest: object) -> Obj:
    place = {"namespace": NAMESPACE} if namespaced else {}
    return {"kind": kind, "metadata": {"name": name, **place}, **rest}


def _maybe(rng: random.Random, chance: float, members: Obj) -> Obj:
    return members if rng.random() < chance else {}


def _among(key: str, value: str) -> Obj:
    return {"nodeSelectorTerms": [{"matchExpressions": [
        {"key": key, "operator": "In", "values": [value]}]}]}


def _cel(*expressions: str) -> Obj:
    return {"selectors": [{"cel": {"expression": each}} for each in expressions]}


def _pod(rng: random.Random, name: str) -> Obj:
    size = {"requests": {"cpu": rng.choice(["500m", "1", "3", "6"])}}
    pod = objects.pod(NAMESPACE, name, {"app": "x"}, [objects.container("main", size)])
    pod["spec"] |= _maybe(rng, 0.1, {"nodeSelector": {ZONE: rng.choice("abc")}})
    pod["spec"] |= _maybe(rng, 0.2, {"topologySpreadConstraints": [
        objects.spread(ZONE, {"matchLabels": {"app": "x"}})]})
    return pod


def _slice(pool: str, driver: str, devices: list[Obj], **rest: object) -> Obj:
    return _named("ResourceSlice", f"{pool}-{driver}", spec={
        "driver": driver, "devices": devices, **rest,
        "pool": {"name": pool, "generation": 1, "resourceSliceCount": 1}})


def _taint(rng: random.Random) -> Obj:
    return {"key": rng.choice(["hot", "worn"]), "value": rng.choice(["", "very"]),
            "effect": rng.choice(["NoSchedule", "NoExecute"])}


def _whole_slices(rng: random.Random, node: str, tainted: float) -> list[Obj]:
    model, count = rng.choice(list(MODELS)), rng.choice([0, 1, 2, 4, 4, 8])
    fabric = rng.choice([{}, {"fabric": {"string": "east"}}, {"fabric": {"string": "west"}}])
    gpus = [{"name": f"gpu-{index}", "capacity": {"memory": {"value": MODELS[model][0]}},
             **_maybe(rng, tainted, {"taints": [_taint(rng)]}),
             "attributes": {"model": {"string": model}, "index": {"int": index},
                            "compute": {"version": MODELS[model][1]},
                            "display": {"bool": index == 0 and model == "small"},
                            "example.com/numa": {"int": 2 * index // count}, **fabric}}
            for index in range(count)]
    nics = [{"name": f"nic-{index}", "attributes": {"example.com/numa": {"int": rng.randint(0, 1)}}}
            for index in range(rng.randint(0, 2))]
    made = [_slice(node, driver, found, nodeName=node)
            for driver, found in ((GPU, gpus), (NIC, nics)) if found]
    if gpus and rng.random() < 0.15:  # an older slice, which no longer counts
        stale = _slice(node, GPU, [{**gpus[0], "name": "gone"}], nodeName=node)
        stale["metadata"]["name"] += "-old"
        stale["spec"]["pool"]["generation"] = 0
        made.append(stale)
    return made


def _cut_slice(rng: random.Random, node: str) -> Obj:
    def counters(slots: range) -> Obj:
        return {"compute": {"value": str(min(len(slots), 3))},
                **{f"slot-{slot}": {"value": "1"} for slot in slots}}

    cards = [f"card-{index}" for index in range(rng.randint(1, 2))]
    cuts = [("whole", range(4)), *((name, range(start, start + size))
                                   for name, (size, starts) in PROFILES.items()
                                   for start in starts)]
    devices = [{"name": f"{card}-{name}-{slots[0]}",
                "attributes": {"profile": {"string": name}, "card": {"string": card}},
                "consumesCounters": [{"counterSet": card, "counters": counters(slots)}]}
               for card in cards for name, slots in rng.sample(cuts, len(cuts))]
    return _slice(node, GPU, devices, nodeName=node,
                  sharedCounters=[{"name": card, "counters": counters(range(4))} for card in cards])


def _link_slices(rng: random.Random, nodes: list[str]) -> list[Obj]:
    def links(most: int) -> list[Obj]:
        return [{"name": f"link-{index}"} for index in range(rng.randint(1, most))]

    uses = {"consumesCounters": [{"counterSet": "bus", "counters": {"lanes": {"value": "2"}}}]}
    reaches = [{"nodeName": rng.choice(nodes)}, {"nodeSelector": _among(ZONE, "c")}]
    made = [_slice(f"zone-{zone}", LINK, links(2), nodeSelector=_among(ZONE, zone))
            for zone in "ab"]
    made.append(_slice("bus", LINK, [{**link, **uses, **rng.choice(reaches)} for link in links(4)],
                       perDeviceNodeSelection=True,
                       sharedCounters=[{"name": "bus", "counters": {"lanes": {"value": "5"}}}]))
    return made + [_slice("any", LINK, links(1), allNodes=True)] * (rng.random() < 0.3)


def _amount(rng: random.Random) -> Obj:
    return rng.choice([{"count": 1}] * 3 + [{"count": 2}] * 2
                      + [{"count": 4}, {"allocationMode": "All"}])


def _whole(rng: random.Random) -> Obj:
    toleration = rng.choice([{"operator": "Exists"}, {"key": "hot", "operator": "Exists"},
                             {"key": "worn", "value": "very"},
                             {"operator": "Exists", "effect": "NoSchedule"}])
    return {"deviceClassName": GPU, **_amount(rng), **_maybe(rng, 0.6, _cel(rng.choice(SELECTORS))),
            **_maybe(rng, 0.3, {"tolerations": [toleration]})}


def _cut(rng: random.Random) -> Obj:
    return {"deviceClassName": GPU, "count": rng.choice([1, 1, 1, 2, 3]),
            **_maybe(rng, 0.9, _cel(f"{OWN}.profile == '{rng.choice([*PROFILES, 'whole'])}'"))}


def _claim(rng: random.Random, family: str) -> Obj:
    gpus = _cut if family == "partition" else _whole
    requests = [{"name": name, **(
        {"firstAvailable": [{"name": each, **gpus(rng)} for each in ("best", "else")]}
        if rng.random() < 0.2
        else {"exactly": {**gpus(rng), **_maybe(rng, 0.08, {"adminAccess": True})}})}
        for name in ("gpu", "more")[:1 + (rng.random() < 0.2)]]
    if family == "network":
        link = {"name": "link", "exactly": {"deviceClassName": LINK, "count": rng.randint(1, 2)}}
        return {"devices": {"requests": [link, *requests[:rng.random() < 0.3]]}}
    if family != "partition" and rng.random() < 0.3:
        requests.append({"name": "nic", "exactly": {"deviceClassName": NIC}})
    names = [each["name"] + rng.choice(["", "/best"] if "firstAvailable" in each else [""])
             for each in requests]
    match = {"matchAttribute": f"{GPU}/card" if family == "partition" else "example.com/numa",
             **_maybe(rng, 0.4, {"requests": rng.sample(names, rng.randint(1, len(names)))})}
    # With All, the scheduler fails instead of refusing.
    chance = 0 if "'All'" in str(requests) else 0.4
    return {"devices": {"requests": requests, **_maybe(rng, chance, {"constraints": [match]})}}


def _device_pod(rng: random.Random, family: str, name: str, shared: list[str]) -> list[Obj]:
    pod, needs, sources = _pod(rng, name), [], []
    for own in ("first", "second")[:1 + (rng.random() < 0.25)]:
        how, full, spec = rng.random(), f"{name}-{own}", _claim(rng, family)
        if how < 0.25 and shared:
            sources.append({"name": own, "resourceClaimName": shared.pop()})
        elif how < 0.55:
            needs.append(_named("ResourceClaim", full, True, spec=spec))
            sources.append({"name": own, "resourceClaimName": full})
        else:
            needs.append(_named("ResourceClaimTemplate", full, True, spec={"spec": spec}))
            sources.append({"name": own, "resourceClaimTemplateName": full})
    shared += [each["resourceClaimName"] for each in sources if "resourceClaimName" in each]
    pod["spec"]["resourceClaims"] = sources
    return [*needs, pod]


def _device_objects(rng: random.Random, family: str, nodes: list[str]) -> list[Obj]:
    made = [_named("DeviceClass", driver, spec=_cel(f"device.driver == '{driver}'"))
            for driver in (GPU, NIC, LINK)]
    if family == "partition":
        return made + [_cut_slice(rng, node) for node in nodes]
    made += [each for node in nodes for each in _whole_slices(rng, node, 0.3 * (family == "taint"))]
    if family == "taint":
        selector = rng.choice([{"driver": GPU, "pool": rng.choice(nodes)}, {"device": "gpu-0"},
                               {"deviceClassName": NIC},
                               {"driver": GPU, **_cel(f"{OWN}.model == 'huge'")}])
        made.append(_named("DeviceTaintRule", "rule",
                           spec={"deviceSelector": selector, "taint": _taint(rng)}))
    return made + (_link_slices(rng, nodes) if family == "network" else [])


def _volume(rng: random.Random, name: str, nodes: list[Obj]) -> Obj:
    key = rng.choice([HOST, HOST, ZONE])
    volume = _named("PersistentVolume", name, spec={
        "capacity": {"storage": rng.choice(["10Gi", "50Gi", "200Gi"])}, "storageClassName": "local",
        "accessModes": rng.choice([["ReadWriteOnce"]] * 3 + [["ReadWriteOnce", "ReadWriteMany"]]),
        "volumeMode": rng.choice(["Filesystem"] * 5 + ["Block"]), "local": {"path": f"/mnt/{name}"},
        "nodeAffinity": {"required": _among(key, rng.choice(nodes)["metadata"]["labels"][key])}})
    volume["metadata"]["labels"] = {"tier": rng.choice(["fast", "slow"])}
    return volume


def _volume_pod(rng: random.Random, _: str, name: str, shared: list[str]) -> list[Obj]:
    claims = [_named("PersistentVolumeClaim", f"{name}-{number}", True, spec={
        "storageClassName": "local",
        "accessModes": [rng.choice(["ReadWriteOnce"] * 5 + ["ReadWriteMany"])],
        **_maybe(rng, 0.2, {"selector": {"matchLabels": {"tier": "fast"}}}),
        "resources": {"requests": {"storage": rng.choice(["5Gi", "5Gi", "40Gi", "100Gi"])}}})
        for number in range(rng.choice([0, 1, 1, 2, 3]) if shared else 1)]
    names = [claim["metadata"]["name"] for claim in claims]
    used = names + ([rng.choice(shared)] if shared and (not names or rng.random() < 0.2) else [])
    shared += names
    pod = _pod(rng, name)
    pod["spec"]["volumes"] = [{"name": claim, "persistentVolumeClaim": {"claimName": claim}}
                              for claim in used]
    pod["spec"]["containers"][0]["volumeMounts"] = [{"name": claim, "mountPath": f"/{claim}"}
                                                    for claim in used]
    return [*claims, pod]


def scene(seed: int, number: int) -> Scene:
    rng = random.Random(f"{seed}/{number}")
    size = {"cpu": "8", "memory": "64Gi", "pods": "30"}
    family = ("device", "partition", "taint", "network", "volume", "preempt")[number % 6]
    nodes = [objects.node(f"n{index}", {ZONE: "abc"[index % 3]}, size)
             for index in range(2 if family == "preempt" else rng.randint(3, 7))]
    make: Callable[[random.Random, str, str, list[str]], list[Obj]] = _device_pod
    if family == "volume":
        make = _volume_pod
        fixed = [_named("StorageClass", "local", provisioner="kubernetes.io/no-provisioner",
                        volumeBindingMode="WaitForFirstConsumer"),
                 *(_volume(rng, f"disk-{index}", nodes) for index in range(rng.randint(5, 14)))]
    else:
        fixed = _device_objects(rng, family, [node["metadata"]["name"] for node in nodes])
    shared: list[str] = []
    names = [*(f"old-{index}" for index in range(rng.randint(3 * (family == "preempt"), 5))),
             "probe"]
    pods = [make(rng, family, name, shared) for name in names]
    if family == "preempt":  # it fits only on a node that runs nothing else
        pods[-1][-1]["spec"]["priorityClassName"] = "high"
        pods[-1][-1]["spec"]["containers"][0]["resources"]["requests"]["cpu"] = "8"
    return Scene(f"{family}-{number:03}", rng.choice(["v1", "v1beta2", "v1beta1"]),
                 [*nodes, *fixed], pods)
