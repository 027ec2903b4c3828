"""A cluster whose GPUs are claimed, as Kubernetes objects."""

from collections.abc import Iterator
from random import Random

from measure import Obj

DRIVER = "gpu.nvidia.com"
MODELS = {"A100": "40Gi", "H100": "80Gi"}
SELECTORS = (
    "true",
    f"device.attributes['{DRIVER}'].productName.matches('^H[0-9]+')",
    f"device.capacity['{DRIVER}'].memory.compareTo(quantity('40Gi')) >= 0",
)


def _object(kind: str, name: str, **rest: object) -> Obj:
    version = "v1" if kind in ("Node", "Pod") else "resource.k8s.io/v1"
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name, "uid": name}, **rest}


def _slice(node: str, model: str) -> Obj:
    devices = [
        {
            "name": f"gpu-{index}",
            "attributes": {
                "uuid": {"string": f"{node}-{index}"},
                "productName": {"string": model},
                "numa": {"int": index // 4},
            },
            "capacity": {"memory": {"value": MODELS[model]}},
        }
        for index in range(8)
    ]
    pool = {"name": node, "generation": 1, "resourceSliceCount": 1}
    spec = {"driver": DRIVER, "nodeName": node, "pool": pool, "devices": devices}
    return _object("ResourceSlice", node, spec=spec)


def _claim(count: int, selector: str) -> Obj:
    selectors = [{"cel": {"expression": selector}}]
    exactly = {"deviceClassName": DRIVER, "count": count, "selectors": selectors}
    together = [{"matchAttribute": f"{DRIVER}/numa"}] if count in (2, 4) else []
    return {"devices": {"requests": [{"name": "gpu", "exactly": exactly}], "constraints": together}}


def objects(nodes: int, pods: int, own: bool) -> Iterator[Obj]:
    """The pods ask for twice the GPUs that there are: by 12 templates, or by a claim each."""
    rng = Random(1)
    selectors = [{"cel": {"expression": f"device.driver == '{DRIVER}'"}}]
    yield _object("DeviceClass", DRIVER, spec={"selectors": selectors})
    for index in range(nodes):
        size = {"cpu": "96", "memory": "1Ti", "pods": "110"}
        yield _object("Node", f"n{index}", status={"allocatable": size})
        yield _slice(f"n{index}", list(MODELS)[index % 2])
    specs = [_claim(count, each) for count in (1, 2, 4, 8) for each in SELECTORS]
    for index, spec in enumerate(specs):
        yield _object("ResourceClaimTemplate", f"t{index}", spec={"spec": spec})
    for index in range(pods):
        [sort] = rng.choices(range(len(specs)), [28] * 3 + [8] * 3 + [3] * 3 + [1] * 3)
        source = {"resourceClaimTemplateName": f"t{sort}"}
        if own:
            source = {"resourceClaimName": f"p{index}"}
            yield _object("ResourceClaim", f"p{index}", spec=specs[sort])
        requests = {"cpu": str(rng.choice((2, 4, 8))), "memory": "32Gi"}
        containers = [{"name": "main", "resources": {"requests": requests}}]
        spec = {"containers": containers, "resourceClaims": [{"name": "gpu", **source}]}
        yield _object("Pod", f"p{index}", spec=spec)


def partitions(nodes: int, jobs: int) -> Iterator[Obj]:
    """Records: cards that can be cut as an A100 can, and jobs that each claim one partition."""
    cuts = {1: (1, range(7)), 2: (2, (0, 2, 4)), 3: (4, (0, 4)), 4: (4, (0,)), 7: (8, (0,))}

    def counters(card: int, compute: int, slots: range) -> Obj:
        return {f"{card}/compute": compute} | {f"{card}/{slot}": 1 for slot in slots}

    devices = [
        {
            "name": f"{card}-{compute}g-{start}",
            "attributes": {"compute": compute},
            "consumes": counters(card, compute, range(start, start + size)),
        }
        for card in range(8)
        for compute, (size, starts) in cuts.items()
        for start in starts
    ]
    whole = {key: value for card in range(8) for key, value in counters(card, 7, range(8)).items()}
    pool = {"name": "gpus", "driver": "gpu", "counters": whole, "devices": devices}
    yield {"kind": "node", "name": "n", "copies": nodes, "device_pools": [pool]}
    for index, compute in enumerate(Random(1).choices(list(cuts), k=jobs)):
        request = {"name": "gpu", "select": [f"device.attributes.gpu.compute == {compute}"]}
        yield {"kind": "job", "name": f"j{index}", "claims": {"name": "gpu", "requests": [request]}}
