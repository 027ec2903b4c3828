#!/usr/bin/env python3
"""Checks that manifests give the same records over climport's output as over the dump itself.

Usage: kube_releases.py changes RECORDING | admission LIST | dump DUMP

A recording has a snapshot and a manifest on each line, and the list has live objects and manifests.
A dump's own workloads are released again, as they are and with a new image.
"""

import copy
import json
import subprocess
import sys
from collections.abc import Iterator
from typing import Any

Obj = dict[str, Any]
Release = tuple[list[Obj], list[Obj]]  # live objects, and manifests

WORKLOADS = ("Deployment", "StatefulSet", "DaemonSet", "Job")
# What a dump may lack.
OMISSIONS = [(), ("Deployment",), (*WORKLOADS, "ReplicaSet", "PriorityClass")]


def lines(objects: list[Obj]) -> bytes:
    return "".join(json.dumps(each) + "\n" for each in objects).encode()


def climport(stream: bytes) -> bytes:
    command = ["climport", "--now", "2030-01-01"]
    return subprocess.run(command, input=stream, capture_output=True, check=True).stdout


def records(stream: bytes) -> dict[tuple[str, str], Obj]:
    found = {}
    for each in map(json.loads, stream.splitlines()):
        # Pods get the default spread only if their controller is known when they are imported.
        if each.get("release") != "added" and each.get("kube", {}).pop("default_spread", False):
            del each["spread"]
        if each["kind"] not in ("cluster", "summary", "kube_object", "node"):
            found[each["kind"], each["name"]] = each
    return found


def differences(live: list[Obj], manifests: list[Obj]) -> Iterator[str]:
    direct = records(climport(lines(live + manifests)))
    staged = records(climport(climport(lines(live)) + lines(manifests)))
    for key in sorted(direct.keys() | staged.keys()):
        if direct.get(key) != staged.get(key):
            yield f"{key}\n  dump:    {direct.get(key)}\n  records: {staged.get(key)}"


def changes(text: bytes) -> Iterator[Release]:
    for number, case in enumerate(map(json.loads, text.splitlines())):
        omitted = OMISSIONS[number % len(OMISSIONS)]
        if case.get("manifest"):
            live = [each for each in case["snapshot"]["items"] if each["kind"] not in omitted]
            yield live, [case["manifest"]]


def admission(text: bytes) -> Iterator[Release]:
    items = json.loads(text)["items"]
    manifests = [each for each in items if each["kind"] == "Pod" and "uid" not in each["metadata"]]
    yield [each for each in items if each not in manifests], manifests


def manifest_of(workload: Obj, image: str | None) -> Obj:
    spec = copy.deepcopy(workload["spec"])
    if image:
        spec["template"]["spec"]["containers"][0]["image"] = image
    metadata = {key: workload["metadata"][key] for key in ("name", "namespace")}
    return {**workload, "metadata": metadata, "spec": spec, "status": {}}


def dump(text: bytes) -> Iterator[Release]:
    items = json.loads(text)["items"]
    for omitted in OMISSIONS:
        for image in (None, "next:1"):
            manifests = [manifest_of(each, image) for each in items if each["kind"] in WORKLOADS]
            yield [each for each in items if each["kind"] not in omitted], manifests


def main() -> None:
    source = {"changes": changes, "admission": admission, "dump": dump}[sys.argv[1]]
    text = subprocess.run(["zstd", "-dc", sys.argv[2]], capture_output=True, check=True).stdout
    same = total = 0
    for live, manifests in source(text):
        found = list(differences(live, manifests))
        for each in found[:2]:
            print(each)
        same += not found
        total += len(manifests) > 0
    print(f"{same} of {total} releases are the same")


if __name__ == "__main__":
    main()
