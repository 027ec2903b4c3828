"""Small random clusters of workloads, and one change to each."""

import copy
import random
from dataclasses import dataclass, field

import objects
from api import Obj
from objects import HOST, ZONE

NAMESPACE = "shop"
TOLERATION = {"key": "special", "operator": "Exists"}
BACKLOG = "backlog"  # the workload whose pods were pending before the change
KINDS = {"web": "Deployment", "cart": "Deployment", "db": "StatefulSet", "agent": "DaemonSet",
         "batch": "Job", "solo": "Pod"}


@dataclass
class Story:
    name: str
    nodes: list[Obj]
    workloads: list[Obj]
    guards: list[Obj] = field(default_factory=list)  # budgets, quotas and limit ranges
    scaled: dict[str, int] = field(default_factory=dict)  # replicas that no manifest gives
    features: list[str] = field(default_factory=list)
    manifest: Obj | None = None
    drain: str | None = None
    unready: str | None = None  # one pod of this workload is not ready
    backlog: Obj | None = None  # sized later, to be just too large for every node
    upgrade: list[str] | None = None
    at_once: int = 1
    surge: int = 0


def pod_spec(workload: Obj) -> Obj:
    return workload["spec"] if workload["kind"] == "Pod" else workload["spec"]["template"]["spec"]


def size_of(workload: Obj) -> Obj:
    return pod_spec(workload)["containers"][0]["resources"]


def cpu_of(workload: Obj) -> int:
    cpu = size_of(workload)["requests"]["cpu"]
    return int(cpu[:-1]) if cpu.endswith("m") else 1000 * int(cpu)


def _selector(app: str) -> Obj:
    return {"matchLabels": {"app": app}}


def _constrain(rng: random.Random, template: Obj, app: str) -> str:
    rule = rng.choice(["apart-host", "apart-host", "apart-zone", "spread", "spread-revision",
                       "port"])
    if rule.startswith("apart"):
        key = HOST if rule == "apart-host" else ZONE
        term = {"labelSelector": _selector(app), "topologyKey": key}
        objects.set_affinity(template, "podAntiAffinity", "required", [term])
    elif rule == "port":
        port = {"containerPort": 80, "hostPort": 8000 + len(app)}
        template["spec"]["containers"][0]["ports"] = [port]
    else:
        spread = objects.spread(rng.choice([HOST, ZONE]), _selector(app))
        if rule == "spread-revision":
            spread["matchLabelKeys"] = ["pod-template-hash"]
        template["spec"]["topologySpreadConstraints"] = [spread]
    return rule


def _strategy(rng: random.Random) -> Obj:
    surge, unavailable = rng.choice([(1, 0), (0, 1), (1, 1), ("50%", "10%"), ("100%", 0),
                                     (0, "50%")])
    return rng.choice([{"type": "Recreate"}, *[{"type": "RollingUpdate", "rollingUpdate": {
        "maxSurge": surge, "maxUnavailable": unavailable}}] * 4])


def _job(rng: random.Random, template: Obj) -> Obj:
    template["spec"]["restartPolicy"] = "Never"
    spec: Obj = {"template": template, "parallelism": rng.randint(1, 4)}
    if rng.random() < 0.6:
        spec["completions"] = rng.randint(1, 5)
        spec["completionMode"] = rng.choice(["Indexed", "NonIndexed"])
    retry = rng.choice(["default", "default", "never", "ignore", "replace-failed"])
    if retry in ("never", "ignore"):
        spec["backoffLimit"] = 0
    if retry == "ignore":
        rule = {"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}
        spec["podFailurePolicy"] = {"rules": [rule]}
    if retry == "replace-failed":
        spec["podReplacementPolicy"] = "Failed"
    return spec


def _controller(rng: random.Random, kind: str, app: str, template: Obj, nodes: int) -> Obj:
    spec: Obj = {"selector": _selector(app), "template": template}
    if kind != "DaemonSet":
        spec["replicas"] = rng.randint(1, nodes + 1)
        if rng.random() < 0.55:
            _constrain(rng, template, app)
    if kind == "StatefulSet":
        spec["serviceName"] = app
        if rng.random() < 0.4:
            spec["podManagementPolicy"] = "Parallel"
        if rng.random() < 0.4:
            partition = rng.randint(1, spec["replicas"])
            spec["updateStrategy"] = {"rollingUpdate": {"partition": partition}}
    if kind == "Deployment" and rng.random() < 0.5:
        spec["strategy"] = _strategy(rng)
    if kind == "DaemonSet" and rng.random() < 0.7:
        surge, unavailable = rng.choice([(1, 0), ("50%", 0), (0, 2), (0, "50%")])
        spec["updateStrategy"] = {
            "rollingUpdate": {"maxSurge": surge, "maxUnavailable": unavailable}}
        if rng.random() < 0.25:
            template["spec"]["containers"][0]["ports"] = [{"containerPort": 81, "hostPort": 9100}]
    return spec


def _workload(rng: random.Random, kind: str, app: str, nodes: int) -> Obj:
    cpu = rng.choice([100, 250, 500] if kind == "DaemonSet" else [500, 1000, 1000, 1500, 2000])
    size = {"requests": {"cpu": f"{cpu}m", "memory": "512Mi"}, "limits": {"memory": "1Gi"}}
    template = {"metadata": {"labels": {"app": app}},
                "spec": {"containers": [objects.container("main", size)]}}
    if kind == "DaemonSet" or rng.random() < 0.4:
        template["spec"]["tolerations"] = [TOLERATION]
    meta = {"name": app, "namespace": NAMESPACE}
    if kind == "Pod":
        return {"apiVersion": "v1", "kind": kind, "metadata": meta | template["metadata"],
                "spec": template["spec"]}
    if kind == "Job":
        return {"apiVersion": "batch/v1", "kind": kind, "metadata": meta,
                "spec": _job(rng, template)}
    return {"apiVersion": "apps/v1", "kind": kind, "metadata": meta,
            "spec": _controller(rng, kind, app, template, nodes)}


def plain(kind: str, app: str, cpu: int, replicas: int) -> Obj:
    """A workload with no rules."""
    size = {"requests": {"cpu": f"{cpu}m", "memory": "512Mi"}}
    template: Obj = {"metadata": {"labels": {"app": app}},
                     "spec": {"containers": [objects.container("main", size)]}}
    meta = {"name": app, "namespace": NAMESPACE}
    if kind == "Pod":
        return {"kind": kind, "metadata": meta | template["metadata"], "spec": template["spec"]}
    spec: Obj = {"template": template, "selector": _selector(app)}
    if kind == "Job":
        template["spec"]["restartPolicy"] = "Never"
        spec = {"template": template, "parallelism": replicas}
    elif kind != "DaemonSet":
        spec["replicas"] = replicas
    return {"kind": kind, "metadata": meta, "spec": spec}


def pod_count(workload: Obj, nodes: int = 0) -> int:
    spec = workload["spec"]
    if workload["kind"] == "Job":
        count = min(spec["parallelism"], spec.get("completions", spec["parallelism"]))
        return 0 if spec.get("suspend") else count
    return 1 if workload["kind"] == "Pod" else spec.get("replicas", nodes)


def _guard(story: Story, feature: str, kind: str, spec: Obj) -> None:
    meta = {"name": feature, "namespace": NAMESPACE}
    story.guards.append({"kind": kind, "metadata": meta, "spec": spec})
    story.features.append(feature)


def _quota(rng: random.Random, story: Story) -> None:
    counts = [pod_count(w, len(story.nodes)) for w in story.workloads]
    cpu = sum(count * cpu_of(w) for count, w in zip(counts, story.workloads, strict=True))
    hard = rng.choice([{"requests.cpu": f"{cpu + rng.choice([0, 500, 1000, 3000])}m"},
                       {"limits.memory": f"{sum(counts) + rng.choice([0, 1, 3])}Gi"},
                       {rng.choice(["pods", "count/pods"]): str(sum(counts) + rng.randint(0, 2))}])
    _guard(story, "quota", "ResourceQuota", {"hard": hard})


def _limit_range(rng: random.Random, story: Story) -> None:
    """It comes after the running pods, so it may refuse their like."""
    limit = rng.choice([{"max": {"memory": rng.choice(["1Gi", "1536Mi"])}},
                        {"default": {"cpu": rng.choice(["1", "2", "3"])}},
                        {"defaultRequest": {"cpu": rng.choice(["500m", "2500m"])}},
                        {"maxLimitRequestRatio": {"memory": "3"}},
                        {"min": {"cpu": rng.choice(["100m", "1"])}}])
    _guard(story, "limit-range", "LimitRange", {"limits": [{"type": "Container", **limit}]})


def _edit(rng: random.Random, manifest: Obj, edits: list[str]) -> str:
    spec, app = manifest["spec"], manifest["metadata"]["name"]
    pod, size, edit = pod_spec(manifest), size_of(manifest), rng.choice(edits)
    if edit == "cpu":
        size["requests"]["cpu"] = f"{cpu_of(manifest) + rng.choice([-50, 250, 500, 1500])}m"
    elif edit == "limit":
        size["limits"]["memory"] = "2Gi"
    elif edit == "no-request":
        del size["requests"]["cpu"]
    elif edit == "zone":
        pod["nodeSelector"] = {ZONE: "a"}
    elif edit == "rule" and manifest["kind"] != "DaemonSet":
        return "rule-" + _constrain(rng, spec["template"], app)
    elif edit == "toleration" and "tolerations" in pod:
        del pod["tolerations"]
    elif edit == "replicas" and "replicas" in spec:
        spec["replicas"] += rng.choice([1, 2])
    else:
        pod["containers"][0]["image"], edit = "demo/app:2", "image"
    return edit


def _update(rng: random.Random, story: Story, theme: str, edits: list[str]) -> None:
    targets = [w for w in story.workloads if w["apiVersion"] == "apps/v1"]
    target = targets[0] if theme in KINDS else rng.choice(targets)
    if target["kind"] == "Deployment" and rng.random() < 0.2:
        story.scaled[target["metadata"]["name"]] = target["spec"].pop("replicas")
        story.features.append("scaled")
    story.manifest = copy.deepcopy(target)
    spec = story.manifest["spec"]
    story.features += [target["kind"], _edit(rng, story.manifest, edits)]
    story.features += spec.get("updateStrategy", {}).get("rollingUpdate", {})
    if spec.get("podManagementPolicy"):
        story.features.append("Parallel")
    if "replicas" in spec and "replicas" not in story.features and rng.random() < 0.3:
        spec["replicas"] = max(spec["replicas"] + rng.choice([-2, -1, 1, 2]), 1)
        story.features.append("and-replicas")


def _create(rng: random.Random, story: Story) -> None:
    kind = rng.choice(["Job", "Job", "Job", "Pod", "Deployment"])
    story.manifest = _workload(rng, kind, "fresh", len(story.nodes))
    size_of(story.manifest)["requests"]["cpu"] = rng.choice(["1000m", "2000m", "2500m", "3000m"])
    story.features += [kind, "new"]
    if kind == "Job" and rng.random() < 0.15:
        story.manifest["spec"]["suspend"] = True
        story.features.append("suspended")


def _rollout(rng: random.Random, story: Story, theme: str) -> None:
    edits = ["image"] * 3 + ["cpu", "cpu", "limit", "zone", "rule", "toleration", "replicas"]
    if theme != "preempt" and rng.random() < 0.3:
        _quota(rng, story)
    if theme == "limits":
        _limit_range(rng, story)
        edits = ["image", "cpu", "limit", "no-request", "no-request"]
    if theme == "new" or (theme == "preempt" and rng.random() < 0.4):
        _create(rng, story)
    else:
        _update(rng, story, theme, ["cpu", "cpu", "zone"] if theme == "preempt" else edits)
    if theme == "preempt":
        pod_spec(story.manifest)["priorityClassName"] = rng.choice(["high"] * 5 + ["high-polite"])
        story.features.append("priority")


def _budgets(rng: random.Random, story: Story) -> None:
    apps = [w["metadata"]["name"] for w in story.workloads
            if w["kind"] in ("Deployment", "StatefulSet")]
    guarded = [app for app in apps if rng.random() < 0.6]
    if guarded and rng.random() < 0.07:
        guarded.append(guarded[0])
        story.features.append("two-budgets")
    for number, app in enumerate(guarded):
        spec: Obj = dict([rng.choice([("maxUnavailable", 1)] * 5 + [
            ("maxUnavailable", "25%"), ("minAvailable", 1), ("minAvailable", 2),
            ("minAvailable", "60%")])])
        if rng.random() < 0.25:
            spec["unhealthyPodEvictionPolicy"] = "AlwaysAllow"
        story.guards.append({"kind": "PodDisruptionBudget",
                             "metadata": {"name": f"{app}-{number}", "namespace": NAMESPACE},
                             "spec": {"selector": _selector(app), **spec}})
    if rng.random() < 0.2:
        story.unready = rng.choice(apps)
        story.features.append("unready")


def _disruption(rng: random.Random, story: Story, family: str, theme: str) -> None:
    _budgets(rng, story)
    if theme == "limits":
        rng.choice([_limit_range, _quota])(rng, story)
    names = [node["metadata"]["name"] for node in story.nodes]
    if family == "drain":
        story.drain = rng.choice(names)
        return
    story.upgrade = sorted(rng.sample(names, rng.choice([2, len(names), len(names)])))
    story.at_once, story.surge = rng.choice([1, 1, 2]), rng.choice([0, 0, 1, 1, 2])


def _nodes(rng: random.Random, family: str, theme: str) -> list[Obj]:
    zones, count = rng.choice(["ab", "abc"]), rng.randint(3, 4 if family == "upgrade" else 5)
    sizes = ["3", "4", "4", "8"] if family == "rollout" else ["4", "4", "8"]
    if theme == "preempt":
        sizes = ["3", "4", "4", "5"]
    nodes = [objects.node(f"n{i}", {ZONE: zones[i % len(zones)]},
                          {"cpu": rng.choice(sizes), "memory": "32Gi", "pods": "30"})
             for i in range(count)]
    if rng.random() < 0.3:
        nodes[-1]["spec"]["taints"] = [{"key": "special", "effect": "NoSchedule"}]
    return nodes


# Taken in turn, so that any prefix of a recording is a fair sample.
PLOTS = (("rollout", "plain"), ("drain", "plain"), ("rollout", "preempt"), ("upgrade", "plain"),
         ("rollout", "db"), ("drain", "batch"), ("rollout", "backlog"), ("rollout", "new"),
         ("upgrade", "any"), ("rollout", "agent"), ("drain", "any"), ("rollout", "limits"),
         ("drain", "backlog"), ("rollout", "preempt"), ("upgrade", "plain"), ("drain", "preempt"))


def story(seed: int, number: int) -> Story:
    rng = random.Random(f"{seed}/{number}")
    family, theme = PLOTS[number % len(PLOTS)]
    if theme == "any":
        theme = rng.choice(["batch", "solo", "solo", "backlog", "limits", "preempt"])
    nodes = _nodes(rng, family, theme)
    apps = ["web", *rng.sample(["cart", "db", "agent"], rng.randint(1, 2))]
    if theme in KINDS:
        apps = [theme, *(app for app in apps[:2] if app != theme)]
    if theme == "preempt" and rng.random() < 0.4:
        apps.append(rng.choice(["batch", "solo"]))
    made = Story(f"{family}-{number:03}", nodes,
                 [_workload(rng, KINDS[app], app, len(nodes)) for app in apps])
    made.features += [f"with-{KINDS[app]}" for app in apps if app in ("batch", "solo")]
    if theme == "preempt":
        for workload in made.workloads:
            pod_spec(workload)["priorityClassName"] = rng.choice(["low", "low", "medium"])
        made.features.append("priorities")
    if theme == "backlog":
        made.backlog = _workload(rng, rng.choice(["Deployment", "Pod"]), BACKLOG, 1)
        if rng.random() < 0.5:  # it is first in the queue, and evicts nobody
            pod_spec(made.backlog)["priorityClassName"] = "high-polite"
        made.features.append("pending")
    if family != "rollout":
        _disruption(rng, made, family, theme)
    else:
        _rollout(rng, made, theme)
    return made
