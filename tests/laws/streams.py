"""Small random streams that use every rule and every kind of record."""

import json

NOW = 100
APPS = ("web", "db", "ml")
MIG_PROFILES = ("1g.10gb", "2g.20gb", "3g.40gb", "4g.40gb")
FEATURES = (
    "devices", "taints", "affinity", "spread", "gangs", "quotas", "flavors", "limits",
    "reservations", "dependencies", "ports", "offers", "budgets", "events", "claims", "volumes",
)  # fmt: skip


def dump(records):
    return "".join(json.dumps(record, separators=(",", ":")) + "\n" for record in records)


def load(text):
    return [json.loads(line) for line in text.splitlines()]


class Dice:
    """Chance, and the few features that one stream uses, so that each is met often."""

    def __init__(self, rng):
        self.rng = rng
        self.features = {name for name in FEATURES if rng.random() < 0.4}

    def some(self, *choices):
        """Merges choices of (feature or None, chance, keys)."""
        keys: dict[str, object] = {}
        for feature, chance, extra in choices:
            if (feature is None or feature in self.features) and self.rng.random() < chance:
                keys |= extra
        return keys


def hardware(dice):
    rng = dice.rng
    keys = {"capacity": {"cpu": rng.choice((4, 8, 16)), "memory": rng.choice((8192, 16384, 32768))}}
    keys["capacity"] |= dice.some((None, 0.2, {"pods": rng.randint(2, 5)}))
    groups = [
        {"resource": "gpu", "count": 2, "memory": memory, "labels": {"nvlink": name}}
        for name, memory in (("a", "16Gi"), ("b", "40Gi"))
    ]
    mig = [{"resource": "gpu", "count": rng.randint(1, 2), "mig": "A100-80GB"}]
    counted = {"capacity": keys["capacity"] | {"gpu": rng.randint(1, 4)}}
    kind = rng.choice(({"devices": groups}, {"devices": mig}, counted))
    return keys | dice.some(("devices", 0.85, kind), ("claims", 0.85, {"device_pools": pools(rng)}))


def pools(rng):
    """Whole cards, or one that can also be had in halves."""
    cards = [
        {"name": f"g{index}", "resource": "card/gpu"}
        | {"attributes": {"big": rng.random() < 0.5, "numa": index // 2}}
        | ({"taints": ["hot:NoSchedule"]} if rng.random() < 0.1 else {})
        | ({"held_by": "outside"} if rng.random() < 0.05 else {})
        for index in range(rng.choice((1, 2, 4, 6)))
    ]
    halves = [
        {"name": side, "attributes": {"big": False, "numa": 0}, "consumes": {side: 1}}
        for side in "lr"
    ]
    both = {"l": 1, "r": 1}
    cut = {"counters": both, "devices": [cards[0] | {"consumes": both}, *halves]}
    return [{"name": "card", "driver": "card"} | rng.choice(({"devices": cards},) * 2 + (cut,))]


def claims(rng):
    card = {"name": "gpu", "class_select": "device.driver == 'card'"}
    whole = card | {"resource": "card/gpu", "count": rng.randint(1, 2)}
    big = {"select": "device.attributes['card'].big"}
    link = {"name": "link", "select": "device.driver == 'link'"}
    later = card | {"name": "gpu/b"} | rng.choice(({}, {"all": True, "falls_back": True}))
    own = rng.choice((
        {"requests": [whole]}, {"requests": [whole]}, {"requests": [card | {"tolerate": "hot"}]},
        {"requests": [card | big]}, {"requests": [card | big | {"all": True}]},
        {"requests": [whole | big | {"name": "gpu/a"}, later]},
        {"requests": [card | {"count": 2}], "match": [{"attribute": "card/numa"}]},
        {"requests": [card | {"admin": True}]}, {"requests": [link]}, {"requests": [whole, link]},
    )) | {"name": "own"}  # fmt: skip
    name, request = rng.choice((("near", card), ("far", link)))
    shared = {"name": name, "shared": True, "requests": [request]}
    return rng.choice(([own], [own], [own], [shared], [own, shared]))


def volume_claims(rng):
    size = rng.randint(1, 4)
    shared = {"name": f"data{size}", "shared": True, "size": size}
    shared |= {"provision": "zone=x"} if size == 4 else {}
    own = {"name": "scratch", "size": rng.randint(1, 3)}
    return rng.choice(([own], [own | {"match": "fast"}], [shared], [own, shared]))


def claimable(dice):
    rng = dice.rng
    links = [{"name": "a"}, {"name": "b", "nodes": "zone=x"}, {"name": "c", "nodes": "pool=own"}]
    pool = {"kind": "device_pool", "name": "link", "driver": "link", "devices": links}
    volumes = [
        {"kind": "free_volume", "name": f"v{index}", "size": rng.randint(1, 4)}
        | {"nodes": rng.choice((f"@name=n{index % 4}", "zone=x", "zone=y"))}
        | dice.some((None, 0.5, {"labels": {"fast": "yes"}}))
        for index in range(rng.randint(2, 8))
    ]
    has_pool = "claims" in dice.features and rng.random() < 0.7
    return [pool] * has_pool + volumes * ("volumes" in dice.features)


def node(dice, index):
    rng = dice.rng
    zone = rng.choice("xy")
    labels = {"zone": zone, "rack": zone + rng.choice("12"), "pool": rng.choice(("own", "spot"))}
    if rng.random() < 0.1:
        del labels["rack"]
    effect = rng.choice(("NoSchedule", "NoExecute", "PreferNoSchedule"))
    return {"kind": "node", "name": f"n{index}", "labels": labels} | hardware(dice) | dice.some(
        ("taints", 0.3, {"taints": [f"spot=yes:{effect}"]}),
        ("taints", 0.15, {"unschedulable": True}),
        ("offers", 1, {"price": rng.randint(1, 5)}),
    )  # fmt: skip


def demand(dice):
    rng = dice.rng
    requests = {"cpu": rng.choice((0.5, 1, 1, 2, 3, 6)), "memory": 1024 * rng.randint(1, 8)}
    requests |= dice.some(("limits", 0.2, {"licence": 1}))
    device = rng.choice((
        {"requests": requests | {"gpu": rng.randint(1, 2)}},
        {"requests": requests | {"gpu": rng.choice((0.25, 0.4, 0.6))}},
        {"requests": requests | {"gpu": 2}, "device": {"within": "nvlink"}},
        {"requests": requests | {"gpu": 1}, "device": {"memory": "20Gi"}},
        {"device": {"memory": rng.choice(("6Gi", "12Gi", "30Gi"))}},
        {"device": {"profile": rng.choice(MIG_PROFILES)}},
    ))  # fmt: skip
    tasks = rng.randint(2, 4)
    return {"requests": requests} | dice.some(
        ("devices", 0.6, device),
        ("claims", 0.6, {"claims": claims(rng)}),
        ("volumes", 0.3, {"volumes": volume_claims(rng)}),
        (None, 0.2, {"tasks": tasks}),
        (None, 0.1, {"tasks": tasks, "min": rng.randint(1, tasks)}),
        (None, 0.1, {"node_requests": {"memory": 2048}}),
    )


def terms(dice, app):
    rng = dice.rng

    def term():
        match = rng.choice((app, rng.choice(APPS)))
        return {"match": f"app={match}"} | dice.some(
            (None, 0.6, {"by": rng.choice(("zone", "rack"))})
        )

    return dice.some(
        (None, 0.15, {"require": rng.choice(("zone=x", "pool!=spot", ["rack=x1", "zone=y"]))}),
        (None, 0.1, {"prefer": [{"match": "zone=y", "weight": 5}]}),
        (None, 0.12, {"within": "rack"}),
        (None, 0.08, {"prefer_within": "zone"}),
        (None, 0.12, {"max_per_node": rng.randint(1, 2)}),
        ("taints", 0.4, {"tolerate": [rng.choice(("spot", "spot=yes:NoSchedule", "*"))]}),
        ("ports", 0.3, {"ports": [rng.choice((80, "80/UDP", "10.0.0.1:80", "10.0.0.2:80"))]}),
        ("ports", 0.12, {"exclusive": True}),
        ("affinity", 0.2, {"near": [term()]}),
        ("affinity", 0.2, {"apart": [term()]}),
        ("affinity", 0.1, {"apart": [term() | {"weight": 10}]}),
        ("spread", 0.4, {"spread": [term() | {"max_skew": rng.randint(1, 2)}]}),
        ("spread", 0.1, {"spread": [term() | {"soft": True}]}),
    )


def job(dice, index):
    rng = dice.rng
    app = rng.choice(APPS)
    after = {"job": f"j{rng.randrange(max(index, 1))}", "on": rng.choice(("success", "any"))}
    return {
        "kind": "job", "name": f"j{index}", "tenant": rng.choice("abc"), "user": rng.choice("uv"),
        "labels": {"app": app}, "priority": rng.randrange(4),
    } | demand(dice) | terms(dice, app) | dice.some(
        (None, 0.85, {"time_limit": rng.choice((20, 60, 150, 400))}),
        (None, 0.5, {"grace": rng.choice((3, 30))}),
        (None, 0.15, {"interrupt": rng.choice(("never", "cancel"))}),
        (None, 0.15, {"interrupt": "checkpoint", "checkpoint": 15}),
        (None, 0.05, {"preempts": False}),
        ("gangs", 0.35, {"gang": rng.choice(("g", "h"))}),
        ("dependencies", 0.25 if index else 0, {"after": [after]}),
        ("dependencies", 0.05, {"hold": True}),
    )  # fmt: skip


def tenants(dice):
    rng = dice.rng

    def amounts():
        return {"cpu": rng.randint(0, 10)} | dice.some(("devices", 0.5, {"gpu": rng.randint(0, 3)}))

    flavors = [
        {"name": pool, "nodes": f"pool={pool}", "quota": amounts()} for pool in ("own", "spot")
    ]
    if not dice.features & {"quotas", "flavors"}:
        return []
    records = [
        {"kind": "tenant", "name": "root"} | dice.some((None, 0.4, {"quota": amounts()})),
        {"kind": "tenant", "name": "mid", "parent": "root"}
        | dice.some((None, 0.3, {"borrow": amounts()}), (None, 0.3, {"lend": amounts()})),
    ]
    for name in "abc":
        policy = {"reclaim": rng.choice(("never", "lower", "any")), "fair": rng.random() < 0.3}
        records.append({"kind": "tenant", "name": name} | dice.some(
            (None, 0.8, {"parent": rng.choice(("root", "mid"))}),
            ("quotas", 0.85, {"quota": amounts()}),
            ("quotas", 0.25, {"borrow": amounts()}),
            ("quotas", 0.25, {"lend": amounts()}),
            ("flavors", 0.6, {"flavors": flavors}),
            (None, 0.6, {"preempt": policy}),
            (None, 0.1, {"fifo": True}),
            (None, 0.3, {"weight": rng.randint(1, 3)}),
        ))  # fmt: skip
    return records


def limits(dice):
    rng = dice.rng
    if "limits" not in dice.features:
        return []
    records = [{"kind": "limit", "name": "licences", "max": {"licence": rng.randint(1, 3)}}]
    for index in range(rng.randint(1, 2)):
        records.append({"kind": "limit", "name": f"l{index}"} | rng.choice((
            {"max": {"cpu": rng.randint(2, 12)}}, {"max": {"nodes": rng.randint(1, 2)}},
            {"max_running": rng.randint(1, 4)}, {"max_per_job": {"cpu": 5}}, {"max_time": 200},
            {"max_hours": {"cpu": 0.2}}, {"max_submitted": 5},
        )) | dice.some(
            (None, 0.4, {"match": f"app={rng.choice(APPS)}"}),
            (None, 0.5, {"per": [rng.choice(("@user", "@tenant", "app"))]}),
            (None, 0.25, {"nodes": "zone=x"}),
            (None, 0.2, {"on_exceed": "reject"}),
        ))  # fmt: skip
    return records


def others(dice):
    rng = dice.rng
    start = NOW + rng.choice((-10, 30, 100))
    reservation = {"nodes": rng.choice(("zone=x", "@name=n0")), "start": start, "end": start + 80}
    reservation |= dice.some((None, 0.5, {"for": "@tenant=a"}))
    offer = {"labels": {"zone": "x", "rack": "x1", "pool": "own"}, "price": 2, "max_nodes": 3}
    gang = dice.some((None, 0.6, {"min": rng.randint(1, 4)}), (None, 0.4, {"within": "zone"}))
    records = (
        ("reservations", {"kind": "reservation", "name": "r"} | reservation),
        ("offers", {"kind": "offer", "name": "o", "overhead": {"cpu": 1}} | offer | hardware(dice)),
        ("budgets", {"kind": "disruption_budget", "name": "b", "match": "app=db", "allowed": 1}),
        ("gangs", {"kind": "gang", "name": "g"} | gang),
    )
    return [record for feature, record in records if feature in dice.features]


def events(dice):
    rng = dice.rng
    time = rng.randrange(10, 100)
    if "events" not in dice.features:
        return []
    return [
        {"kind": "event", "name": "out", "time": time, "nodes": "@name=n0",
         "action": rng.choice(("fail", "drain"))},
        {"kind": "event", "name": "up", "time": time + 40, "nodes": "@name=n0",
         "action": "restore"},
        {"kind": "event", "name": "stop", "time": time + 7, "jobs": "@name=j1", "action": "cancel"},
    ]  # fmt: skip


def cluster(dice, size=None):
    nodes = [node(dice, index) for index in range(size or dice.rng.randint(1, 6))]
    return [
        *nodes,
        *tenants(dice),
        *limits(dice),
        *others(dice),
        *claimable(dice),
        {"kind": "x-note", "name": "kept"},
    ]


def snapshot(dice):
    """Nothing runs yet. About half the jobs are submitted at 0, for an earlier cycle to start."""
    rng = dice.rng
    jobs = [
        job(dice, index) | {"submit": rng.choice((0, 0, 0, 0, 50, 90, NOW, NOW + 20))}
        for index in range(rng.randint(3, 22))
    ]
    return [{"kind": "cluster", "topology": ["zone", "rack"], "now": 0}, *cluster(dice), *jobs]


def crowd(dice, nodes, jobs):
    """Copies of a few jobs, interleaved, of which many must wait: what the caches are made for."""
    rng = dice.rng
    dice.features -= {"dependencies"}
    kinds = [job(dice, index) for index in range(rng.randint(2, 6))]
    for kind in kinds[::2]:
        kind["requests"] = kind["requests"] | {"cpu": rng.choice((6, 12, 16))}
        kind |= dice.some((None, 0.6, {"tasks": kind.get("tasks", 1) + nodes // 20}))
    copies = [
        rng.choice(kinds)
        | {"name": f"j{index}"}
        | rng.choice(({"submit": 0}, {"submit": 50, "priority": rng.randrange(2, 6)}))
        | dice.some((None, 0.1, {"time_limit": 90}), (None, 0.1, {"tenant": "a"}))
        for index in range(jobs)
    ]
    named = f"@name in ({','.join(f'j{index}' for index in range(0, jobs, 3))})"
    personal = rng.choice((
        {"kind": "reservation", "name": "named", "nodes": "zone=y", "start": 0, "for": named},
        {"kind": "limit", "name": "named", "nodes": "zone=y", "match": named, "max_running": 2},
        {"kind": "x-note", "name": "named"},
    ))  # fmt: skip
    head = {"kind": "cluster", "topology": ["zone", "rack"], "now": 0}
    return [head, *cluster(dice, nodes), personal, *copies]


def full_cluster(rng, nodes):
    """Jobs of low priority everywhere, some in gangs or under a budget, and preemptors."""
    budget = {"kind": "disruption_budget", "name": "b", "match": "app=db"}
    records = [{"kind": "cluster", "now": 1000}, budget | {"allowed": rng.choice((3, 30, 9999))}]
    gangs = rng.choice((0, 0.4))
    for index in range(nodes):
        records.append({"kind": "node", "name": f"n{index}", "capacity": {"cpu": 8, "memory": 32}})
        records += [{"kind": "gang", "name": f"g{index}", "min": 1}] * (index % 4 == 0)
    for index in range(4 * nodes):
        records.append({
            "kind": "job", "name": f"r{index}", "node": f"n{index // 4}",
            "start": rng.randrange(900), "priority": rng.randrange(3),
            "labels": {"app": rng.choice(APPS)},
            "requests": {"cpu": rng.choice((1, 2, 2)), "memory": rng.randint(2, 8)},
        } | ({"gang": f"g{rng.randrange(nodes)}"} if rng.random() < gangs else {}))  # fmt: skip
    for index in range(nodes // 2):
        wants = {"requests": {"cpu": rng.randint(4, 5), "memory": 12}, "tasks": 1 + index % 3}
        records.append({"kind": "job", "name": f"j{index}", "priority": 9} | wants)
    return records


def trace(dice):
    rng = dice.rng
    jobs = [
        job(dice, index)
        | {"submit": rng.randrange(0, 120, 5), "duration": rng.randint(1, 90)}
        | dice.some((None, 0.15, {"startup": 4}), ("events", 0.6, {"retries": 1, "backoff": 5}))
        for index in range(rng.randint(4, 14))
    ]
    return [{"kind": "cluster", "topology": ["zone", "rack"]}, *cluster(dice), *events(dice), *jobs]


def batch(dice):
    """A trace with long plans: most jobs take whole nodes, and the others run in the gaps."""
    rng = dice.rng
    size = {"cpu": 4, "memory": 8}
    nodes = [
        {"kind": "node", "name": f"n{index}", "labels": {"zone": "xy"[index % 2], "pool": "own"}}
        | {"capacity": size | dice.some((None, 0.1, {"cpu": 8}))}
        for index in range(rng.choice((3, 8, 70)))
    ]
    jobs = []
    for index in range(60):
        limit = rng.choice((10, 30, 90, 200))
        asks = rng.choice(({"cpu": 4}, {"cpu": 4, "memory": 2}, {"cpu": 1}, {"memory": 8}))
        jobs.append({
            "kind": "job", "name": f"j{index}", "tenant": rng.choice("abc"), "requests": asks,
            "user": rng.choice("uv"), "tasks": rng.randint(1, len(nodes) // 2 + 1),
            "submit": rng.randrange(300), "time_limit": limit, "duration": rng.randint(1, limit),
        } | dice.some((None, 0.1, {"estimate": 8}), (None, 0.1, {"min": 1})))  # fmt: skip
    return [*nodes, *tenants(dice), *limits(dice), *events(dice), *jobs]


def unlike_pods(rng):
    """Nodes of many sizes, some overfull, and pods that all differ or leave requests unstated."""

    def asks(share):
        amounts = {"cpu": f"{rng.randint(1, 900)}m", "memory": f"{rng.randint(1, 1500)}Mi"}
        return {name: amount for name, amount in amounts.items() if rng.random() < share}

    stated, sizes = rng.choice((1, 0.7)), rng.choices((1, 2, 3, 16), k=rng.choice((5, 70)))
    records = [
        {"kind": "node", "name": f"n{index}", "capacity": {"cpu": cpu, "memory": f"{cpu}Gi"}}
        for index, cpu in enumerate(sizes)
    ]
    for index in range(8 * len(sizes)):
        bound = {"node": f"n{rng.randrange(len(sizes))}"} if index % 3 == 0 else {}
        records.append({"kind": "job", "name": f"p{index}", "requests": asks(stated), **bound})
    return records


def workflows(dice):
    """A long queue in which a few kinds of job are mixed."""
    rng = dice.rng
    kinds = [job(dice, 0) for _ in range(rng.randint(2, 5))]
    jobs = []
    for index in range(300):
        own = {"name": f"j{index}", "submit": rng.choice((0, 0, 0, 40))}
        own |= dice.some((None, 0.2 if index else 0, {"after": [f"j{index // 2}"]}))
        jobs.append(rng.choice(kinds) | own | {"duration": rng.randint(1, 40)})
        jobs[-1].pop("gang", None)
    return [{"kind": "cluster", "topology": ["zone", "rack"]}, *cluster(dice), *events(dice), *jobs]


def arrays(dice):
    """A trace of job arrays and chains, some interleaved: what a replay folds its queue for."""
    rng = dice.rng
    jobs = []
    for _ in range(rng.randint(2, 7)):
        kind = job(dice, len(jobs)) | {"submit": rng.randrange(0, 120, 20)}
        kind |= dice.some((None, 0.2, {"estimate": 15}), (None, 0.1, {"not_before": 130}))
        kind.pop("gang" if rng.random() < 0.7 else "", None)
        is_chain = rng.random() < 0.15
        for _ in range(rng.randint(1, 12)):
            own = {"name": f"j{len(jobs)}", "duration": rng.randint(1, 90)}
            own |= {"after": [f"j{len(jobs) - 1}"]} if is_chain and jobs else {}
            jobs.append(kind | own | dice.some((None, 0.1, {"submit": kind["submit"] + 7})))
    for _ in range(rng.randint(0, 3)):
        jobs.insert(rng.randrange(len(jobs)), jobs.pop(rng.randrange(len(jobs))))
    return [{"kind": "cluster", "topology": ["zone", "rack"]}, *cluster(dice), *events(dice), *jobs]
